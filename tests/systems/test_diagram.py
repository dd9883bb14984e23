"""A diagram of systems that know nothing of vehicles, and the one routing of signals."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest
from vehicles import rocket

import vmsim as vm
from vmsim.integrate.driver import integrate
from vmsim.integrate.grid import Grid, Point
from vmsim.parameters.specs import Number
from vmsim.simulation.setup import set_up
from vmsim.systems.diagram import Diagram
from vmsim.systems.ports import Input, Output
from vmsim.systems.system import Context, Events


class Ball(eqx.Module):
    """It falls from a height of 1 at 2 per second squared, and keeps half its speed in a bounce."""

    name = "ball"

    def start(self):
        return Context(jnp.zeros(()), jnp.array([1.0, 0.0]), jnp.zeros(()))

    def derivative(self, context):
        return jnp.array([context.state[1], -2.0])

    def outputs(self, context):
        return {"ball.bounces": Output(context.discrete)}

    def events(self, context):
        height, speed = context.state
        return Events(jnp.zeros(0), jnp.where(speed < 0, height, 1.0)[None])

    def switch(self, due, context):
        time, state, bounces = context
        return Context(
            time, jnp.where(due[0], state * np.array([1, -0.5]), state), bounces + due[0]
        )


class Integral(eqx.Module):
    """x' = u, and it commands another's u with `gain * x + direct * u`."""

    name: str = eqx.field(static=True)
    other: str = eqx.field(static=True)
    first: float
    gain: float
    direct: float = eqx.field(static=True, default=0.0)
    u: float = 0.0

    def start(self):
        return Context(jnp.zeros(()), jnp.asarray(self.first), ())

    def derivative(self, context):
        return jnp.asarray(self.u)

    def outputs(self, context):
        return {f"{self.name}.x": Output(context.state)}

    def place(self):
        return self.name

    def inputs(self):
        return {f"{self.name}.u": Input(Number(), self.u)}

    def reads(self):
        return {}

    def commands(self, context):
        return {f"{self.other}.u": self.gain * context.state + (self.direct and self.u)}

    def with_signals(self, inputs, readings):
        return dataclasses.replace(self, u=inputs[f"{self.name}.u"])


def history(diagram, times):
    (settings,) = set_up(rocket(**{"run.step": 0.01, "run.sample": 0.5})).solvers
    return integrate([diagram], [settings], Grid(times), [Point(diagram.start(), jnp.zeros(()))])[0]


def test_systems_are_wired_and_a_diagram_among_them_has_its_events():
    spring = Integral("a", "b", 1.0, -1.0), Integral("b", "a", 0.0, 1.0)
    diagram = Diagram.wired([*spring, Diagram.wired([Ball()])])
    run = history(diagram, times := np.arange(4) / 2)
    a, b, (ball,) = run.samples.state
    np.testing.assert_allclose([a, b], [np.cos(times), -np.sin(times)], atol=1e-9)
    np.testing.assert_allclose(ball[:, 0], [1, 0.75, 0, 0.25], atol=1e-12)
    assert (run.status, diagram.outputs(run.end.context)["ball.bounces"].value) == (0, 1)


def test_an_algebraic_loop_is_named():
    with pytest.raises(vm.InputError, match=r'algebraic loop: the input "[ab].u", the input'):
        Diagram.wired([Integral("a", "b", 1.0, 1.0, 1.0), Integral("b", "a", 1.0, 1.0, 1.0)])


class Doubler(vm.AbstractEffector):
    level: float = vm.fields.number("", default=0.0, input=True)

    def commands(self, now):
        return {"engine.throttle": 2 * self.level}


def test_a_command_passes_through_one_effector_to_the_next():
    base = rocket(**{"run.duration": 20})
    chain = {"gain": Doubler(), "plan": vm.Profile(input="gain.level", times=[0], values=[0.2])}
    run = vm.simulate(base.replace(effectors=base.effectors | chain))
    assert run["engine.force"][-1] == pytest.approx(40)
