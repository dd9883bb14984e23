"""A run that fails never gives a plausible number."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from vehicles import oscillator

import vmsim as vm

pytestmark = pytest.mark.core


class Runaway(vm.AbstractEffector):
    """x' = rate x^2, which is infinite at 1 / rate."""

    rate: float = vm.fields.number("1/s")

    def initial_state(self):
        return vm.State(x={"x": 1.0})

    def state_rates(self, now):
        return {"x": self.rate * now.x["x"] ** 2}

    def outputs(self, now):
        return now.x


def runaway(rate, **run):
    return oscillator(**run).replace(effectors={"own": Runaway(rate=rate)})


@pytest.mark.parametrize("run", [{"step": 0.01}, {}], ids=["fixed", "adaptive"])
def test_a_diverging_run_says_when(run):
    with pytest.raises(vm.SimulationError, match="diverged after t = 2 s"):
        vm.simulate(runaway(0.4, **run))


@pytest.mark.parametrize("run", [{"step": 0.01}, {}], ids=["fixed", "adaptive"])
def test_in_a_batch_only_the_failed_run_and_its_gradient_are_nan(run):
    def final(rate):
        trajectory = vm.simulate(runaway(rate, **run))
        return trajectory["own.x"][-1], trajectory.status

    (x, status), slope = jax.vmap(jax.value_and_grad(final, has_aux=True))(jnp.array([0.1, 0.4]))
    np.testing.assert_allclose(x, [1 / 0.6, np.nan], rtol=1e-8)
    np.testing.assert_allclose(slope, [4 / 0.36, np.nan], rtol=1e-8)
    assert status[0] == vm.Status.OK != status[1]


@pytest.mark.parametrize("run", [{"step": 0.01}, {}], ids=["fixed", "adaptive"])
def test_a_truncated_run_is_not_differentiated(run):
    scenario = oscillator(max_steps=3, **run)
    with pytest.raises(vm.SimulationError, match=r"run\.max_steps"):
        vm.simulate(scenario)
    slopes = jax.jit(jax.grad(lambda s: vm.simulate(s)["spring.displacement"][0]))(scenario)
    assert all(np.isnan(leaf).all() for leaf in jax.tree.leaves(slopes))


def test_an_unstable_step_is_refused_with_one_that_works():
    stiff = oscillator(step=0.01).set({"spring.stiffness": 2e6})
    with pytest.raises(vm.SimulationError, match=r"effectors\.spring.*1e\+03 rad/s.*0\.0003 s"):
        vm.simulate(stiff)


def test_single_precision_is_refused():
    with jax.enable_x64(False), pytest.raises(vm.VmsimError, match="64-bit"):
        vm.simulate(oscillator())


def test_an_output_that_is_not_finite_is_named():
    parabola = vm.Scenario(
        run=vm.Run(duration=1, step=0.1),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        initial=vm.Initial(position=[2, 0, 0], velocity=[0, 1, 0]),
        gravity=vm.PointGravity(mu=1),
    )
    with pytest.raises(
        vm.SimulationError, match=r"orbit\.semi_major_axis is not finite at t = 0 s"
    ):
        vm.simulate(parabola)


@pytest.mark.slow
def test_a_sweep_marks_only_the_runs_that_have_no_equilibrium():
    slide = vm.SlidingBody(mass=1, axis=[0, 0, 1], stiffness=5)
    scenario = vm.Scenario(
        run=vm.Run(duration=1, sample=1, step=0.1),
        hub=vm.Hub(fixed=True),
        initial=vm.Initial(settled="slide"),
        gravity=vm.UniformGravity(acceleration=[0, 0, -10]),
        effectors={"slide": slide},
    )
    with pytest.warns(UserWarning, match="1 of 2 runs failed.*No equilibrium was found"):
        runs = vm.sweep(scenario, {"slide.stiffness": [5, 0]}, "slide.displacement")
    assert runs["status"].values.tolist() == [vm.Status.OK, vm.Status.NO_EQUILIBRIUM]
    np.testing.assert_allclose(runs["slide.displacement"][:, -1], [-2, np.nan])


@pytest.mark.slow
def test_after_a_stop_the_audit_has_no_flows():
    scenario = vm.Scenario(
        run=vm.Run(duration=3, sample=1, step=0.1),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        effectors={
            "push": vm.Force(force=[2, 0, 0]),
            "end": vm.Stop(output="hub.velocity.x", above=3),
        },
    )
    books = vm.audit(scenario).momentum
    np.testing.assert_allclose(books.flows["push"][:, 0], [2, 2, 0, 0])
    np.testing.assert_allclose(books.supplied["push"][:, 0], [0, 2, 3, 3], atol=1e-9)
    np.testing.assert_allclose([books.residual, books.rate_residual], 0, atol=1e-9)
