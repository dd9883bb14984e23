"""Contact between vehicles, at joints and through slosh and water, and under the other tools."""

import sys
import warnings

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from vehicles import CASES, ROOT, central_difference

import vmsim as vm

sys.path.insert(0, str(ROOT / "examples"))

pytestmark = pytest.mark.slow

G = 9.81
GRAVITY = vm.UniformGravity(acceleration=[0, 0, -G])
BALL = vm.load(CASES / "rolling_ball.toml")
PAIR = "contact.pairs.steel_on_rock"


def euler(duration, step=0.001, sample=None):
    return vm.Run(duration=duration, sample=sample, solver="semi_implicit_euler", step=step)


def contact(model, **numbers):
    """Boxes and the ground are all of one material."""
    pair = vm.MaterialPair(materials=["ground", "ground"], **numbers)
    return vm.Contact(model=model, pairs={"all": pair})


def cube(mass, side, **start):
    return {
        "hub": vm.Hub(mass=mass, inertia=[mass * side**2 / 6] * 3),
        "initial": vm.Initial(**start),
        "effectors": {"box": vm.Collider(shape="box", size=[side] * 3, material="ground")},
    }


def totals(trajectory, bodies):
    """The momentum, angular momentum and kinetic energy of cubes."""
    sums = [0, 0, 0]
    for prefix, (mass, side) in bodies.items():
        r, v, omega, attitude = (
            np.array(trajectory[f"{prefix}hub.{key}"])
            for key in ("position", "velocity", "omega", "attitude")
        )
        omega, inertia = (
            Rotation.from_quat(attitude, scalar_first=True).apply(omega),
            mass * side**2 / 6,
        )
        energy = (mass * (v**2).sum(1) + inertia * (omega**2).sum(1)) / 2
        own = mass * v, mass * np.cross(r, v) + inertia * omega, energy
        sums = [a + b for a, b in zip(sums, own, strict=True)]
    return sums


def test_a_collision_conserves_momenta_and_gains_no_energy():
    scenario = vm.Scenario(
        run=euler(1, 0.002),
        contact=contact("rigid"),
        **cube(3, 1.0),
        objects={"other": vm.Vehicle(**cube(5, 0.8, position=[1.6, 0.2, -0.1]))},
    )
    random = np.random.default_rng(0)
    for restitution, friction in [(1, 0), (1, 0.8), (0.5, 0.3), (0, 1), (0.9, 0.5), (0, 0)]:
        changes = {"restitution": restitution, "dynamic_friction": friction}
        changes = {f"contact.pairs.all.{key}": value for key, value in changes.items()}
        for prefix, speed in (("", 1.0), ("other.", -1.0)):
            changes[f"{prefix}initial.attitude"] = random.normal(size=4)
            changes[f"{prefix}initial.omega"] = random.normal(size=3)
            changes[f"{prefix}initial.velocity"] = [speed, *0.2 * random.normal(size=2)]
        trajectory = vm.simulate(scenario.set(changes))
        momentum, spin, energy = totals(trajectory, {"": (3, 1.0), "other.": (5, 0.8)})
        assert trajectory.events["box.touchdown"] == trajectory.events["other.box.touchdown"] < 1
        change = 3 * (trajectory["hub.velocity"][-1] - trajectory["hub.velocity"][0])
        np.testing.assert_allclose(trajectory["box.impulse"][-1], change, atol=1e-11)
        assert np.linalg.norm(change) > 0.5
        np.testing.assert_allclose(momentum - momentum[0], 0, atol=1e-11)
        # Impulses conserve it. In a lasting contact the cubes drift by about h T omega^2 r / 2, or
        # 1 mm, and moving them back changes it by that times a momentum of 2 N s.
        lasting = (trajectory["box.depth"] > 1e-9).any()
        np.testing.assert_allclose(spin - spin[0], 0, atol=2e-3 if lasting else 1e-11)
        assert np.diff(energy).max() < 1e-12
        if (restitution, friction) == (1, 0):
            assert not lasting
            assert energy[-1] == pytest.approx(energy[0], 1e-6)


def test_a_stack_of_three_boxes_rests_for_a_minute():
    twisted = cube(1, 1, position=[0.1, -0.05, 2.5], attitude=[1, 0, 0, 0.3])
    scenario = vm.Scenario(
        run=euler(60, 0.01, sample=1),
        gravity=vm.UniformGravity(acceleration=[0.5, 0.3, -G]),
        ground=vm.Ground(),
        contact=contact("rigid", dynamic_friction=0.5, restitution=0.3),
        **cube(1, 1, position=[0, 0, 0.5]),
        objects={"b": vm.Vehicle(**cube(1, 1, position=[0, 0, 1.5])), "c": vm.Vehicle(**twisted)},
    )
    trajectory = vm.simulate(scenario)
    for prefix in ("", "b.", "c."):
        position = trajectory[f"{prefix}hub.position"]
        assert np.abs(position - position[0]).max() < 1e-3
        assert np.abs(position[5:] - position[5]).max() < 1e-9
        np.testing.assert_allclose(trajectory[f"{prefix}box.force"][-1], [-0.5, -0.3, G], atol=1e-7)


def test_slosh_and_added_mass_take_part_in_an_impact():
    """The ball drops straight, with a mass that slides at 60 degrees from the vertical."""
    axis, sliding = np.array([np.sqrt(3) / 2, 0, 0.5]), 3.0
    scenario = BALL.set({f"{PAIR}.restitution": 0.5, f"{PAIR}.dynamic_friction": 0}).replace(
        run=euler(0.01, sample=0.005),
        gravity=None,
        water=vm.Water(density=1000),
        ground=vm.Ground(normal=[0, 0, -1], position=[0, 0, 10], material="rock"),
        initial=vm.Initial(position=[0, 0, 9.8955], velocity=[0, 0, 1]),
        effectors={
            **BALL.effectors,
            "hull": vm.Hull(shape="sphere", radius=0.1),
            "slosh": vm.SpringMass(mass=sliding, axis=axis),
        },
    )
    run = vm.simulate(scenario.set({f"{PAIR}.static_friction": 0}))
    hub = 2 + 1000 * 2 / 3 * np.pi * 0.1**3
    matrix = (hub + sliding) * np.eye(3) - sliding * np.outer(axis, axis)
    response = np.linalg.inv(matrix)[:, 2]
    impulse = -1.5 / response[2]
    np.testing.assert_allclose(run["ball.impulse"][1], [0, 0, impulse], atol=1e-6)
    np.testing.assert_allclose(run["hub.velocity"][1] - np.eye(3)[2], impulse * response, atol=1e-6)
    assert run["slosh.rate"][1] == pytest.approx(-impulse * response @ axis, abs=1e-6)


def test_the_derivative_of_a_rigid_bounce_follows_the_time_of_impact():
    def height(values):
        changes = {"initial.position.z": 0.1 + values[0], f"{PAIR}.restitution": values[1]}
        return vm.simulate(BALL.set(changes))["hub.position.z"][14]

    def exact(values):
        speed = (2 * G * values[0]) ** 0.5
        after = 0.7 - speed / G
        return values[1] * speed * after - G * after**2 / 2

    at = np.array([1.002, 0.7])  # It strikes in the middle of a step, at whose ends are kinks.
    slopes = jax.jit(jax.jacfwd(height))(at)
    # An impact is placed to 2e-10 s, which a shorter difference would magnify.
    differences = [
        central_difference(lambda s, d=d: height(at + s * d), 0, 2e-4) for d in np.eye(2)
    ]
    assert slopes[1] == pytest.approx(float(differences[1]), rel=1e-6)
    # The impact's time moves by the closing speed v. The step's own slope is up to g h more.
    assert slopes[0] == pytest.approx(float(differences[0]), rel=G * 0.001 / (2 * G * at[0]) ** 0.5)
    # The solver's error is of the order g h / v = 0.002. Without that time it would be of order 1.
    np.testing.assert_allclose(slopes, jax.jacfwd(exact)(at), atol=0.01)


LANDING = vm.Scenario(
    run=vm.Run(duration=0.6, sample=0.05, step=0.0005),
    gravity=GRAVITY,
    ground=vm.Ground(normal=[0.1, 0, 1]),
    contact=contact("soft", dynamic_friction=0.4, static_friction=0.5, stiffness=4e4, damping=1),
    hub=vm.Hub(mass=10, inertia=[1, 1.2, 1.5]),
    initial=vm.Initial(position=[0, 0, 0.5], velocity=[1.5, 0.3, -1]),
    effectors={
        "slosh": vm.SpringMass(mass=3, stiffness=100, damping=1, axis=[1, 0, 0]),
        **{
            f"foot_{i}": vm.Collider(radius=0.1, position=[x, y, -0.3], material="ground")
            for i, (x, y) in enumerate([(0.6, 0), (-0.4, 0.5), (-0.4, -0.5)])
        },
    },
)


def test_gradients_through_a_soft_landing_match_finite_differences():
    pair = [f"contact.pairs.all.{key}" for key in ("stiffness", "damping", "dynamic_friction")]
    paths = [*pair, "initial.position.z", "initial.velocity.x", "slosh.mass", "ground.normal.x"]
    at = {path: LANDING.get(path) for path in paths}

    def score(values):
        run = vm.simulate(LANDING.set(values))
        motion = run["hub.position"][-1].sum() + run["slosh.displacement"][-1]
        return motion + run.events["foot_1.touchdown"] + run["foot_0.impulse.z"][-1] / 10

    gradient = jax.jit(jax.grad(score))(at)
    for path, value in at.items():
        expected = central_difference(lambda v, p=path: score({p: v}), value, 1e-6 * value)
        assert gradient[path] == pytest.approx(float(expected), rel=1e-4), path


def test_the_audit_balances_with_soft_contact():
    books = vm.audit(LANDING)
    assert max(books.errors[name] for name in ("power", "force", "torque")) < 1e-12
    assert books.error < 1e-5
    impulse = vm.simulate(LANDING)["foot_0.impulse"]
    np.testing.assert_allclose(books.momentum.supplied["foot_0"], impulse, atol=1e-9)


def test_a_run_goes_on_from_a_saved_checkpoint(tmp_path):
    scenario = BALL.set({"initial.position.z": 0.3, f"{PAIR}.restitution": 0.5})
    whole, point = vm.simulate(scenario), vm.step(scenario, vm.start(scenario), 0.25)
    vm.save_checkpoint(point, tmp_path / "point.toml")
    end = vm.step(scenario, vm.load_checkpoint(tmp_path / "point.toml"), 1.75)
    for name in ("hub.position", "hub.omega", "ball.force", "ball.impulse"):
        np.testing.assert_allclose(end[name], whole[name][-1], atol=1e-8)
    assert end.outputs.events["ball.touchdown"] == pytest.approx(whole.events["ball.touchdown"])


def test_the_docking_probe_is_led_into_the_throat(tmp_path):
    import docking

    run, tip = docking.main(tmp_path)
    np.testing.assert_allclose(tip[-1], [-docking.TIP * np.sqrt(2), 0, 0], atol=2e-3)
    momentum = 20_000 * run["station.hub.velocity"]
    np.testing.assert_allclose(run["tip.impulse"], -momentum, atol=1e-9)
    assert run.events["tip.touchdown"] < 2 < momentum[-1, 0]


def test_the_seabed_carries_the_weight_in_water(tmp_path):
    import seabed

    run = seabed.main(tmp_path)
    carried = run["port.force.z"][-1] + run["starboard.force.z"][-1]
    assert carried == pytest.approx(-seabed.NET_MASS * G, 1e-3)
    np.testing.assert_allclose(run["hub.velocity"][-1], 0, atol=1e-8)


def test_the_lander_stands_on_a_plain_and_tips_over_on_a_slope():
    import lander

    cases = lander.landings(np.array([0, 25]), np.array([0, 3]))
    level, steep = (
        vm.simulate(lander.scenario.set({path: rows[run] for path, rows in cases.items()}))
        for run in (0, 3)
    )
    stroke = (600 + lander.LIQUID) * 1.62 / 4 / 12_000
    assert level["strut_a.displacement"][-1] == pytest.approx(stroke, 1e-6)
    assert lander.largest_tilt(level)["tilt"] < 1e-3
    assert lander.largest_tilt(steep)["tilt"] > 90


def test_a_sweep_equals_its_runs_and_fails_only_the_buried_one():
    values = {"initial.position.z": [0.1, 0.6, 0.0], f"{PAIR}.restitution": [0, 0.7, 0]}
    with warnings.catch_warnings(action="ignore"):
        runs = vm.sweep(BALL, values, ["hub.position", "ball.touchdown"], workers=1)
    assert runs["status"].to_numpy().tolist() == [0, 0, vm.Status.STARTS_INSIDE]
    assert "0.1 m inside the ground" in str(runs["reason"][2].item())
    for run in range(2):
        alone = vm.simulate(BALL.set({path: rows[run] for path, rows in values.items()}))
        np.testing.assert_allclose(runs["hub.position"][run], alone["hub.position"], atol=1e-9)
