"""Users' own effectors: ports, held and first-order states, conditions, trees, and the audit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from vehicles import oscillator, rocket

import vmsim as vm

pytestmark = pytest.mark.core


def free(effectors, **run):
    hub = vm.Hub(mass=5, inertia=[2, 3, 4])
    return vm.Scenario(run=vm.Run(**{"duration": 2} | run), hub=hub, effectors=effectors)


class RateDamper(vm.AbstractEffector):
    gain: float = vm.fields.number("N m s")
    period: float = vm.fields.number("s")

    def initial_state(self):
        return vm.State(held={"ticks": 0, "torque": np.zeros(3)})

    def reads(self):
        return ("hub.omega",)

    def next_switch(self, now):
        return now.held["ticks"] * self.period

    def switch(self, now):
        torque = -self.gain * now.readings["hub.omega"]
        return vm.State(held={"ticks": now.held["ticks"] + 1, "torque": torque})

    def commands(self, now):
        return {"wheel.torque": now.held["torque"]}


@pytest.mark.slow
def test_a_sampled_controller_reads_holds_and_commands():
    scenario = free({"wheel": vm.Force(), "loop": RateDamper(gain=2, period=0.3)}, sample=2)

    def final_rate(gain, period):
        changes = {"loop.gain": gain, "loop.period": period, "initial.omega.z": 1.0}
        return vm.simulate(scenario.set(changes))["hub.omega.z"][-1]

    def expected(gain, period):
        return (1 - gain * period / 4) ** 6 * (1 - gain * (2 - 6 * period) / 4)

    ours, theirs = (jax.value_and_grad(f, (0, 1))(2.0, 0.3) for f in (final_rate, expected))
    np.testing.assert_allclose(jax.tree.leaves(ours), jax.tree.leaves(theirs), rtol=1e-10)


class Ball(vm.AbstractEffector):
    height: float = vm.fields.number("m")

    def initial_state(self):
        return vm.State(q=self.height, u=0)

    def bodies(self, now):
        return vm.Body(1.0, now.q * np.array([0, 0, 1]))

    def condition(self, now):
        return now.q[0]

    def switch(self, now):
        return now.state._replace(u=-0.8 * now.u)

    def outputs(self, now):
        return {"height": now.q[0]}


def dropped(**run):
    return vm.Scenario(
        run=vm.Run(duration=2, sample=2, **run),
        hub=vm.Hub(fixed=True),
        gravity=vm.UniformGravity(acceleration=[0, 0, -2]),
        effectors={"a": Ball(height=1), "b": Ball(height=1.01)},
    )


@pytest.mark.parametrize("run", [{"step": 0.5}, {}], ids=["fixed", "adaptive"])
def test_two_conditions_in_one_step_switch_on_time_with_gradients(run):
    def heights(start):
        trajectory = vm.simulate(dropped(**run).set({"a.height": start[0], "b.height": start[1]}))
        return jnp.array([trajectory["a.height"][-1], trajectory["b.height"][-1]])

    def expected(start):
        flight = 2 - jnp.sqrt(start)
        return 1.6 * jnp.sqrt(start) * flight - flight**2

    start = jnp.array([1.3, 1.25])
    ours, theirs = (jax.jvp(f, (start,), (jnp.array([1.0, 2.0]),)) for f in (heights, expected))
    np.testing.assert_allclose(ours, theirs, rtol=1e-8)


def test_the_audit_books_an_impacts_energy_and_flags_its_missing_momentum():
    books = vm.audit(dropped(step=0.5))
    assert books.energy.supplied["system.switches"][-1] == pytest.approx(-0.36 * 2 * 2.01)
    assert books.errors["energy"] < 1e-9
    assert books.momentum.residual[-1, 2] == pytest.approx(3.6 * (1 + 1.01**0.5))


class LaggingJet(vm.AbstractEffector):
    lag: float = vm.fields.number("s")

    def initial_state(self):
        return vm.State(x={"force": 0.0})

    def state_rates(self, now):
        return {"force": (10 - now.x["force"]) / self.lag}

    def wrench(self, now):
        return vm.Wrench(force=now.x["force"] * np.array([1, 0, 0]))


def test_a_first_order_state_lags_or_its_step_is_refused():
    scenario = free({"jet": LaggingJet(lag=0.5)}, step=0.01)
    expected = 2 * (2 - 0.5 * (1 - np.exp(-4)))
    assert vm.simulate(scenario)["hub.velocity.x"][-1] == pytest.approx(expected, rel=1e-9)
    with pytest.raises(vm.SimulationError, match=r"too long for effectors\.jet.*step of 3e-05 s"):
        vm.simulate(scenario.set({"jet.lag": 1e-4}))


class Link(vm.AbstractEffector):
    """A body whose center is off its hinge, given by a first moment."""

    axis: jax.Array = vm.fields.direction()
    position: jax.Array = vm.fields.vector("m")

    def initial_state(self):
        return vm.State(q=0.3, u=0.8)

    def bodies(self, now):
        center = np.array([0.3, 0.1, -0.2])
        inertia = np.diag([0.1, 0.2, 0.25]) + 2 * (
            center @ center * np.eye(3) - np.outer(center, center)
        )
        return vm.Body(
            2.0, self.position, vm.rotation_about(self.axis, now.q[0]), inertia, 2 * center
        )

    def potential(self, now):
        return 1.5 * now.q**2


@pytest.mark.slow
def test_a_tree_of_a_users_bodies_conserves_energy_and_momentum():
    effectors = {
        "upper": Link(axis=[1, 2, 0], position=[0.5, 0, 0]),
        "left": Link(axis=[0, 1, 1], position=[0.6, 0.1, 0], parent="upper"),
        "right": Link(axis=[1, 0, 1], position=[0.2, -0.4, 0], parent="upper"),
    }
    books = vm.audit(free(effectors).set({"initial.omega": [0.3, -0.2, 0.5]}))
    for ledger in (books.energy, books.momentum, books.angular_momentum):
        assert np.abs(ledger.value[0]).max() > 0.1
        assert np.abs(ledger.value - ledger.value[0]).max() < 1e-9


class Cheat(vm.AbstractEffector):
    """It moves its body by the clock, which no coordinate tells the dynamics of."""

    def bodies(self, now):
        return vm.Body(1.0, jnp.array([1 + now.time, 0, 0]))


def test_the_audit_finds_an_inconsistent_effector():
    errors = vm.audit(free({"cheat": Cheat()}).set({"initial.omega.z": 1})).errors
    assert min(errors["power"], errors["torque"], errors["energy"]) > 0.1


def test_the_audit_of_a_rigid_rocket_books_the_impulse_and_the_lost_mass():
    books = vm.audit(rocket())
    assert books.error < 1e-10
    assert books.momentum.supplied["engine"][-1, 2] == pytest.approx(100 * 50)
    assert books.momentum.supplied["system.mass_change"][-1, 2] < -50


def faulty(**methods):
    base = {
        "initial_state": lambda self: vm.State(q=0, u=0),
        "bodies": lambda self, now: vm.Body(1.0, now.q * np.ones(3)),
    }
    return type("Faulty", (vm.AbstractEffector,), base | methods)()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"bodies": lambda self, now: None}, "Faulty.bodies gives no body"),
        ({"bodies": lambda self, now: vm.Body(1.0, now.q)}, "position of shape"),
        ({"forces": lambda self, now: np.ones(2)}, "one for each of the 1 speeds"),
        ({"state_rates": lambda self, now: {"heat": 1.0}}, "Match those of the states"),
        ({"commands": lambda self, now: {"spring.mass": 1}}, "which is not an input"),
        ({"wrench": lambda self, now: vm.Wrench(force=1.0)}, "Faulty.wrench gives a force"),
    ],
)
def test_a_faulty_effector_gets_a_message_that_names_the_method(methods, message):
    scenario = oscillator()
    with pytest.raises(vm.InputError, match=message):
        vm.simulate(scenario.replace(effectors={**scenario.effectors, "own": faulty(**methods)}))
