"""Optima of a rocket, which has closed forms. Searches with the same goals share a program."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from vehicles import G0, oscillator, rocket

import vmsim as vm
from vmsim.effectors.thruster import steered
from vmsim.multibody.records import Frame
from vmsim.studies.optimizing.goals import Goals

pytestmark = pytest.mark.optimized

ROCKET = rocket().set({"run.duration": 100, "run.step": 0.5})
FREE = {"engine.burns": None, "engine.isp": (100, 300)}


def lightest(scenario=ROCKET, free=FREE, options=None, **limits):
    goal = vm.Constraint("system.delta_v", **limits)
    return vm.optimize(
        scenario, "system.mass", free, constraints=goal, maximize=True, **options or {}
    )


@pytest.mark.core
@pytest.mark.parametrize("limits", [{"equals": 30}, {"at_least": "0.03 km/s", "at_most": 50}])
def test_the_least_propellant_follows_the_rocket_equation(limits):
    best, left = lightest(**limits), 110 * np.exp(-30 / (300 * G0))
    assert (best.converged, best.feasible, best["engine.isp"]) == (True, True, pytest.approx(300))
    assert best.objective == pytest.approx(left, rel=1e-9)
    assert np.ptp(best["engine.burns"]) == pytest.approx((110 - left) * 3 * G0, rel=1e-7)
    assert best.constraints["system.delta_v"] == best.trajectory["system.delta_v"][-1]
    assert best.scenario.get("engine.isp") == best["engine.isp"]
    assert "at its upper bound" in repr(best)


def test_a_burn_shrinks_to_nothing_and_never_ends_before_it_starts():
    best = lightest(at_most=50)
    assert best.converged
    assert 0 <= np.diff(best["engine.burns"]).item() < 1e-6


def test_an_infeasible_problem_names_the_constraint_and_the_bounds():
    weak = ROCKET.set({"engine.thrust": 50})
    most = -100 * G0 * np.log1p(-50 / G0 / 110)
    with pytest.warns(UserWarning, match="Infeasible") as caught:
        best = lightest(weak, at_least=300)
    assert (best.converged, best.feasible, str(caught[0].message)) == (False, False, best.message)
    assert f"system.delta_v is {most:.7g} m/s and must be at least 300 m/s" in best.message
    assert "engine.burns[0,1] is at its upper bound" in best.message


def test_running_out_of_iterations_is_said_and_a_warm_start_goes_on(compilations, capsys):
    with pytest.warns(UserWarning, match="Did not converge in 1 iterations"):
        first = lightest(equals=30, options={"iterations": 1, "progress": True})
    assert not first.converged
    assert "Optimizing" in capsys.readouterr().err
    compilations.clear()
    second = lightest(first.scenario, equals=30)
    third = lightest(second.scenario, equals=30)
    assert (second.converged, third.converged, compilations) == (True, True, [])
    assert third.objective == pytest.approx(second.objective, rel=1e-10)


SPRING = oscillator(step=0.01).set({"hub.mass": 32})


def cost(trajectory, scenario):
    """The spring ends at 0.1 cos(4 w). Its stiffness 2 w^2 is drawn to the fixed hub's mass."""
    distance = (scenario.get("spring.stiffness") - scenario.get("hub.mass")) / 100
    return trajectory["spring.displacement"][-1] + distance**2


def test_a_function_that_reads_a_changed_variable_gets_a_new_program():
    weights = np.ones(5)

    def goals():
        return Goals(SPRING, weighed, ())

    def weighed(trajectory):
        return trajectory["spring.rate"] @ weights.copy()

    before = goals()
    assert goals() == before
    weights[2] += 1e-12
    assert goals() != before


def test_starts_find_the_best_of_several_minima():
    grid = np.linspace(0.1, 50, 500_001)
    costs = 0.1 * np.cos(4 * np.sqrt(grid / 2)) + ((grid - 32) / 100) ** 2
    free = {"spring.stiffness": (0.1, 50)}
    assert vm.optimize(SPRING, cost, free).objective > costs.min() + 0.01
    best = vm.optimize(SPRING, cost, free, starts=8)
    assert best["spring.stiffness"] == pytest.approx(grid[costs.argmin()], abs=1e-3)
    assert best.starts["converged"].all()
    assert len(np.unique(best.starts["objective"].round(6))) > 1


def test_failed_runs_in_the_line_search_are_survived_and_named():
    """The step is stable up to a stiffness of 2 * 280^2, and the objective falls beyond it."""
    start = SPRING.set({"spring.stiffness": 1.5e5, "spring.displacement": 0, "hub.mass": 2e5})
    with pytest.warns(UserWarning, match="where the run fails.*too long for effectors.spring"):
        best = vm.optimize(start, cost, "spring.stiffness")
    assert not best.converged
    assert 1.56e5 < best["spring.stiffness"] <= 2 * 280**2
    starts = {"spring.stiffness": [1e6, 1.5e5]}
    with pytest.warns(UserWarning, match="where the run fails"):
        both = vm.optimize(start, cost, "spring.stiffness", starts=starts)
    assert np.isnan(both.starts["objective"]).values.tolist() == [True, False]


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        ("system.mas", {}, 'Did you mean "system.mass"'),
        ("hub.omega", {}, "Give one number"),
        (lambda t: float(t["system.mass"][-1]), {}, "Write it with jax.numpy"),
        (lambda t: None, {}, "returns a NoneType"),
        (3, {}, "neither an output's name nor a function"),
        ("system.mass", {"constraints": [len]}, "not all Constraints"),
        ("system.mass", {"constraints": vm.Constraint("system.mass")}, "unclear limits"),
        (
            "system.mass",
            {"constraints": vm.Constraint(lambda t: t["system.mass"] > 1, equals=1)},
            "returns a bool",
        ),
        (
            "system.mass",
            {"constraints": vm.Constraint("system.mass", at_least=2, at_most=1)},
            "nothing can meet both",
        ),
    ],
)
def test_bad_goals_are_named(objective, options, message):
    with pytest.raises(vm.InputError, match=message):
        vm.optimize(ROCKET, objective, FREE, **options)


def test_steering_and_profiles_refuse_what_they_cannot_do(tmp_path):
    along = rocket(**{"engine.steering": "velocity"})
    with pytest.raises(vm.InputError, match=r"effectors\.engine has a steering"):
        vm.Twin(along)
    with pytest.raises(vm.InputError, match="ideal steering lacks"):
        along.set({"engine.exit_radius": 0.1})
    with pytest.raises(vm.InputError, match="not a list in order"):
        vm.Profile(input="engine.throttle", times=[1, 0], values=[0, 1])
    with pytest.raises(vm.InputError, match="does not match the times"):
        vm.Profile(input="engine.throttle", times=[0, 1], values=[1])
    profile = vm.Profile(input="engine.throttle", times=[0, 1], values=[0, 1])
    scenario = along.replace(effectors={**along.effectors, "ramp": profile})
    vm.save(scenario, tmp_path / "s.toml")
    assert vm.load(tmp_path / "s.toml") == scenario


@pytest.mark.slow
def test_velocity_axes_are_defined_at_rest_and_on_a_straight_line():
    def ahead(position, velocity):
        turned = Frame(position, velocity, vm.rotation_about([1, 0, 0], np.pi / 2), None)
        return steered(np.array([0, 0, 1.0]), "velocity", turned)

    program = jax.jit(lambda *state: (ahead(*state), jax.jacrev(ahead, (0, 1))(*state)))
    for state, expected in [
        ([0, 0, 0], [0, 1, 0]),
        ([0, 0, -2], [0, -1, 0]),
        ([3, 0, 0], [1, 0, 0]),
    ]:
        direction, slopes = program(np.array(state, float), np.array(state, float))
        np.testing.assert_allclose(direction, expected, atol=1e-15)
        assert np.isfinite(slopes).all()


@pytest.mark.slow
def test_a_profile_holds_its_ends_and_has_derivatives_by_its_times():
    ramp = vm.Profile(input="push.force", times=[1.05, 2.95], values=[[1, 0, 0], [3, 0, 0]])
    sled = vm.Scenario(
        run=vm.Run(duration=4, sample=4, step=1),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        effectors={"push": vm.Force(), "ramp": ramp},
    )
    linear = vm.sensitivity(sled, "ramp.times", "hub.velocity.x")
    assert linear.values["hub.velocity.x"].values[-1] == pytest.approx(1.05 + 2 * 1.9 + 3 * 1.05)
    np.testing.assert_allclose(linear["hub.velocity.x"][-1], [-1, -1], rtol=1e-12)


@pytest.mark.slow
def test_a_profile_under_a_limit_at_every_sample():
    """To go farthest with a limit on the speed: full force until the limit, and then none."""
    times = np.repeat([0.0, 1, 2, 3, 4], 2)[1:-1]
    sled = vm.Scenario(
        run=vm.Run(duration=4, sample=0.125, step=0.3),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        effectors={
            "push": vm.Force(),
            "plan": vm.Profile(input="push.force", times=times, values=np.zeros((8, 3))),
        },
    )
    limit = vm.Constraint("hub.velocity.x", at_most=2, throughout=True)
    still = vm.Constraint(lambda t: jnp.abs(t["hub.velocity.y"]).sum(), equals=0)
    free = {f"plan.values[{row},0]": (-1, 1) for row in range(8)}
    best = vm.optimize(sled, "hub.position.x", free, constraints=[limit, still], maximize=True)
    assert best.converged
    assert best.objective == pytest.approx(6, abs=1e-6)
    np.testing.assert_allclose(list(best.values.values()), [1] * 4 + [0] * 4, atol=1e-5)
