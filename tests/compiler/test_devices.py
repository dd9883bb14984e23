"""Where work goes, and how much of it at a time. No test here needs a GPU."""

import pickle
import types

import jax
import numpy as np
import pytest
from vehicles import G0, rocket

import vmsim as vm
from vmsim.compiler.backends import ACCELERATED_RUNS, device_for
from vmsim.studies import backends

THRUSTS = np.linspace(50, 150, 40)


def assert_rockets_fly(**settings):
    runs = vm.sweep(rocket(), {"engine.thrust": THRUSTS}, "system.delta_v", **settings)
    expected = -200 * G0 * np.log1p(-50 * THRUSTS / (200 * G0) / 110)
    np.testing.assert_allclose(runs["system.delta_v"][:, -1], expected, 1e-10)
    return runs


@pytest.fixture
def card(monkeypatch):
    """JAX's default device. Any use of it fails."""
    card, real = types.SimpleNamespace(platform="gpu"), jax.local_devices
    monkeypatch.setattr(
        jax, "local_devices", lambda backend=None: real(backend=backend) if backend else [card]
    )
    return card


def test_only_a_large_batch_goes_to_a_gpu(card):
    assert device_for(ACCELERATED_RUNS) is card
    with vm.use_backend("native"):
        assert device_for(ACCELERATED_RUNS).platform == "cpu"
    assert vm.simulate(rocket()).status == vm.Status.OK
    assert vm.last_backend().name == "native"
    vm.step(rocket(), vm.start(rocket()), 1)
    assert vm.last_backend().name == "native"
    assert assert_rockets_fly().attrs["backend"] == "native"


@pytest.fixture
def programs(monkeypatch):
    """The lanes and the working bytes of each batch that XLA compiles."""
    made, compiled = [], backends._compiled

    def watched(scenario, inputs, device):
        program = compiled(scenario, inputs, device)
        made.append((backends.count_runs(inputs), backends._working_bytes(program)))
        return program

    monkeypatch.setattr(backends, "_compiled", watched)
    return made


@pytest.mark.slow
def test_xla_compiles_a_sweep_once(compilations):
    assert_rockets_fly(backend="xla")
    compilations.clear()
    vm.sweep(rocket().set({"hub.mass": 90}), {"engine.thrust": THRUSTS + 1}, backend="xla")
    assert not compilations


@pytest.mark.slow
def test_a_batch_is_sized_by_its_working_memory(programs, monkeypatch):
    """A hull's outputs are few, and its faces are many."""
    monkeypatch.setattr(backends, "_budget", lambda device: 2**23)
    boat = vm.Scenario(
        run=vm.Run(duration=0.1, sample=0.1, step=0.1),
        gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
        water=vm.Water(density=1000),
        hub=vm.Hub(mass=2000, inertia=[500, 500, 500]),
        effectors={"hull": vm.Hull(shape="ellipsoid", semi_axes=[1, 1, 1], resolution=3920)},
    )
    runs = vm.sweep(boat, {"hub.mass": np.linspace(1900, 2100, 32)}, backend="xla")
    assert not runs["status"].any()
    assert programs[0][0] == 32 > programs[-1][0]
    assert programs[0][1] > 2**23 >= programs[-1][1]


@pytest.mark.slow
@pytest.mark.parametrize("most", [8, 0])
def test_a_batch_that_runs_out_of_memory_is_tried_again_with_fewer(most, monkeypatch):
    tried, compiled = [], backends._compiled

    def cramped(scenario, inputs, device):
        def fail(*_):
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory.")

        tried.append(backends.count_runs(inputs))
        return compiled(scenario, inputs, device) if tried[-1] <= most else fail

    monkeypatch.setattr(backends, "_compiled", cramped)
    monkeypatch.setattr(backends, "_working_bytes", lambda program: 0)
    if most:
        assert_rockets_fly(backend="xla")
        assert tried == [32, 16, 8]
    else:
        with pytest.raises(vm.VmsimError, match="One run does not fit"):
            assert_rockets_fly(backend="xla")


@pytest.mark.slow
def test_a_clusters_workers_choose_their_own_back_end_and_get_the_job_once(monkeypatch):
    from distributed import Client

    monkeypatch.delattr(backends.Runner, "_choose")  # In this process only.
    settings = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with Client(n_workers=1, **settings) as client:
        sizes, submit = [], client.submit

        def watched(function, *given, **options):
            sizes.append(len(pickle.dumps(given)))
            return submit(function, *given, **options)

        monkeypatch.setattr(client, "submit", watched)
        assert assert_rockets_fly(client=client, chunk=8).attrs["backend"] == "native"
    assert len(sizes) > 5
    assert max(sizes[1:]) < sizes[0] / 5
