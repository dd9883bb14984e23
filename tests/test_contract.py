"""What every effector owes: conservation, gradients, batching, and a round trip through a file.

They are all mounted on one vehicle, which is compiled once for each transformation. To add an
effector, give it a line in `stirred` or in `vehicle`.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from vehicles import ROOT, central_difference, stirred, with_origin_moved

import vmsim as vm

sys.path.insert(0, str(ROOT / "examples"))
from hinged_panel import Panel

pytestmark = pytest.mark.core


def vehicle():
    base = stirred()
    panel = Panel(mass=3, length=1.2, stiffness=20, damping=0.4, hinge=[0.5, 0.1, -0.2])
    return base.replace(effectors={**base.effectors, "panel": panel})


SCENARIO = vehicle()
PARAMETERS = SCENARIO.parameters()
PARTS = ["hub", "initial", "gravity", *SCENARIO.effectors]
ENTRIES = [(path, index) for path, v in PARAMETERS.items() for index in np.ndindex(np.shape(v))]


def score(trajectory):
    """One number that depends on every output at every time."""
    names = [name for name in trajectory if name != "orbit.semi_major_axis"]
    values = jnp.concatenate([trajectory[name].ravel() for name in names])
    return values @ np.random.default_rng(1).normal(size=len(values))


def score_at(values):
    return score(vm.simulate(SCENARIO.set(values)))


@pytest.fixture(scope="module")
def gradient():
    return jax.jit(jax.grad(score_at))(PARAMETERS)


@pytest.fixture(scope="module")
def books():
    return vm.audit(SCENARIO)


@pytest.mark.parametrize("part", PARTS)
def test_reverse_gradient_matches_finite_differences(part, gradient):
    entries = [(path, index) for path, index in ENTRIES if path.startswith(f"{part}.")]
    assert entries
    for path, index in entries:
        entry = f"{path}{list(index) if index else ''}"
        value = SCENARIO.get(entry)
        expected = central_difference(
            lambda v, entry=entry: score_at({entry: v}), value, 2e-4 * max(abs(value), 1)
        )
        # Setting a product of inertia sets its mirror too.
        mirrored = path == "hub.inertia" and index[0] != index[1]
        assert gradient[path][index] * (1 + mirrored) == pytest.approx(float(expected), rel=1e-6), (
            entry
        )


def test_forward_mode_equals_reverse_mode(gradient):
    random = np.random.default_rng(2)
    direction = {path: random.normal(size=np.shape(v)) for path, v in PARAMETERS.items()}
    slope = jax.jit(lambda p, d: jax.jvp(score_at, (p,), (d,))[1])(PARAMETERS, direction)
    assert slope == pytest.approx(sum(np.vdot(gradient[p], d) for p, d in direction.items()), 1e-10)


@pytest.mark.slow
def test_a_batch_over_every_parameter_equals_its_runs():
    random = np.random.default_rng(3)
    runs = [{p: v * random.uniform(0.9, 1.1) for p, v in PARAMETERS.items()} for _ in range(3)]
    batch = jax.jit(jax.vmap(score_at))(jax.tree.map(lambda *rows: np.stack(rows), *runs))
    np.testing.assert_allclose(batch, [score_at(run) for run in runs], rtol=1e-11)


def test_energy_and_momentum_add_up(books):
    assert max(books.errors[name] for name in ("power", "force", "torque")) < 1e-13
    assert books.error < 1e-7


@pytest.mark.parametrize("name", ["spring", "pendulum", "panel"])
def test_a_damper_only_takes_energy(name, books):
    assert (books.energy.flows[name] <= 0).all()
    assert books.energy.supplied[name][-1] < -1e-4


def test_a_file_gives_back_every_bit(tmp_path):
    vm.save(SCENARIO, tmp_path / "s.toml", types={"panel": Panel})
    loaded = vm.load(tmp_path / "s.toml", types={"panel": Panel})
    assert jax.tree.structure(loaded) == jax.tree.structure(SCENARIO)
    for path, value in PARAMETERS.items():
        np.testing.assert_array_equal(loaded.get(path), value, path)


def test_the_motion_does_not_depend_on_the_hubs_origin():
    a, b = vm.simulate(SCENARIO), vm.simulate(with_origin_moved(SCENARIO))
    for name in set(a) - {"hub.position", "hub.velocity", "hub.acceleration"}:
        np.testing.assert_allclose(a[name], b[name], atol=1e-7, rtol=1e-8, err_msg=name)


def test_the_example_effector_is_short():
    assert len((ROOT / "examples" / "hinged_panel.py").read_text().splitlines()) < 50
