"""A whole spacecraft against MJX. Each vehicle has many features, as each is slow to compile."""

import numpy as np
import pytest
from vehicles import assert_twin_agrees

import vmsim as vm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*is not settled"),
]


def in_space(effectors, **run):
    return vm.Scenario(
        run=vm.Run(duration=2, sample=0.05, **run),
        hub=vm.Hub(mass=20, inertia=[5, 6, 8]),
        initial=vm.Initial(omega=[0.2, 0.3, -0.1]),
        effectors=effectors,
    )


def test_sloshing_tanks_and_transfers_agree():
    """An engine empties a small tank. A cylinder refills it, and fills two that start empty."""
    cylinder = {"shape": "cylinder", "radius": 0.2, "length": 0.6, "axis": [0.2, 0.1, 1]}
    rings = {"baffles": [0.1, 0.29], "baffle_width": 0.03, "damping_ratio": 0.01}
    swing = {"position": [0.1, -0.2, 0.3], "direction_rate": [0.5, 0.2, 0]}
    cap = {"model": "emptying", "radius": 0.1, "position": [0.3, 0, 0]}
    nozzle = {"isp": 2, "direction": [0.1, 0, 1], "position": [0, 0.1, -1]}
    effectors = {
        "cylinder": vm.SloshingTank(fluid="water", fill=0.5, **cylinder, **rings, **swing),
        "sphere": vm.SloshingTank(radius=0.1, density=900, fill=0, damping_ratio=0.05),
        "feed": vm.Tank(mass=0.8, capacity=1.6, **cap),
        "rider": vm.SpringMass(tank="feed", mass=0.2, stiffness=0.1, axis=[1, 1, 0]),
        "spare": vm.Tank(mass=0, capacity=2, **cap),
        "refill": vm.Transfer(source="cylinder", target="feed", rate=6, times=[[0.7, 1], [1.1, 2]]),
        "top_up": vm.Transfer(source="cylinder", target="sphere", rate=3.1, times=[[0, 1], [1, 2]]),
        "store": vm.Transfer(
            source="cylinder", target="spare", rate=4.1, times=[[0.11, 0.9], [1.31, 1.51]]
        ),
        "engine": vm.Thruster(tank="feed", thrust=70, **nozzle),
        "jet": vm.Thruster(tank="spare", thrust=9, **nozzle),
    }
    scenario = in_space(effectors, step=0.001)
    run = assert_twin_agrees(scenario, 1e-10)
    # Each switch that the vehicle was built for did happen.
    relit = run["engine.force"][run.time > run.events["feed.dry"]]
    assert relit[0] == 0 < relit.max()
    assert run.events["spare.dry"] == 0 < run["jet.force"][-1]
    assert run["sphere.fill"][-1] == pytest.approx(1)
    assert (run["store.flow"][np.array([5, 17, 27])] > 0).tolist() == [True, False, True]


def driven(**changes):
    arm = {"mass": 2, "com": [0.5, 0, 0], "stiffness": 3, "damping": 0.5, "torque": 1, "angle": 0.1}
    motion = [[0.1, 0.1], [0.8107, 0.5], [1.7, 0.2]]
    effectors = {
        "arm": vm.HingedBody(axis=[0, 1, 0], motion=motion, **arm),
        "wheel": vm.ReactionWheel(
            parent="arm", spin_inertia=0.1, axis=[1, 1, 0], torque=3, max_torque=2, max_rate=10
        ),
        "enough": vm.Stop(output="wheel.angle", above="2 turn"),
    }
    return in_space(effectors, step=0.001).set(changes)


def test_a_prescribed_motion_a_wheels_top_speed_and_a_stop_agree():
    run = assert_twin_agrees(driven(), 1e-11)
    assert set(np.asarray(run["wheel.effort"])) == {0, 2}
    assert run.time[-1] == run.events["enough.time"] < 2
    assert run["wheel.angle"][-1] == pytest.approx(4 * np.pi)


def test_a_wheel_that_starts_too_fast_can_only_brake():
    assert assert_twin_agrees(driven(**{"wheel.rate": -12}), 1e-11)["wheel.effort"][0] == 2
    assert assert_twin_agrees(driven(**{"wheel.rate": 12}), 1e-11)["wheel.effort"][0] == 0


def test_a_stop_that_is_passed_at_the_start_ends_both_runs_there():
    assert assert_twin_agrees(driven(**{"enough.above": -1}), 1e-11).events["enough.time"] == 0


def test_a_comparison_ends_at_the_stop_and_its_file_says_what_it_leaves_out(tmp_path):
    comparison = vm.compare(driven(), out=tmp_path)
    assert comparison.summary["largest_differences"]["hinges"] < 1e-11
    assert comparison.mjx.time[-1] < 2
    assert "prescribed motion; each wheel's top speed; stops" in (tmp_path / "twin.xml").read_text()


def test_a_stop_on_no_output_is_named():
    scenario = driven(**{"enough.output": "wheel.angel", "enough.unit": None})
    with pytest.raises(vm.InputError, match=r'enough reads .* Did you mean "wheel\.angle"'):
        vm.Twin(scenario).simulate()


def test_a_shaken_tank_on_the_ground_agrees_under_adaptive_steps():
    tank = {"shape": "cylinder", "radius": 0.2, "length": 0.8, "fluid": "rp-1", "inviscid": True}
    scenario = vm.Scenario(
        run=vm.Run(duration=3, sample=0.25, rtol=1e-11, atol=1e-11),
        hub=vm.Hub(fixed=True),
        gravity=vm.UniformGravity(acceleration=[0.3, 0.2, -9]),
        effectors={
            "table": vm.SlidingBody(axis=[1, 0, 0], motion=[[0.5, 0.02], [1, -0.02], [1.5, 0]]),
            "tank": vm.SloshingTank(parent="table", mass=10, leak=5.5, **tank),
            "boom": vm.HingedBody(axis=[0, 0, 1], acceleration=1),
            "sensor": vm.Accelerometer(parent="boom", position=[1, 0, 0]),
            "limit": vm.Stop(output="boom.angle", above=3),
        },
    )
    run = assert_twin_agrees(scenario, 1e-8)
    assert run.events["tank.dry"] < run.events["limit.time"] < 3
