"""One loop over a diffrax solver's steps, which ends a step on every sample and every switch.

`diffeqsolve` is not used: it takes one mode of differentiation per call, needs a call per segment
between switches, and holds error callbacks that keep a program out of the compile cache.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.compiling.wrappers import compiled_once, traced_once
from vmsim.dynamics.system import AbstractSystem
from vmsim.maths.branching import when
from vmsim.maths.vectors import select
from vmsim.simulation.events import Plan, plan_ahead, share_before_crossing
from vmsim.simulation.grid import Point
from vmsim.simulation.loops import Loop, repeat
from vmsim.simulation.noise import NoiseTerm
from vmsim.simulation.radau import SystemTerm
from vmsim.simulation.solvers import has_one_form
from vmsim.simulation.solving import Solving
from vmsim.simulation.status import Status
from vmsim.simulation.stepping import AdaptiveSteps, FixedSteps, Memory

# As shares of the duration, or of a later time: times this close are the same, and a zero this near
# has been found.
_SAME_TIME, _EVENT_TOLERANCE = 1e-13, 1e-10
_LARGEST_STATE = 1e30


class Carry(NamedTuple):
    t: Array
    y: Array
    held: Any
    plan: Plan
    memory: Memory
    jumped: Array
    limit: Array
    """The latest end of the next step, after one that went past a condition's zero."""
    sampled: Array
    y_sample: Array
    steps: Array
    status: Array


class Span(NamedTuple):
    """From one sample to the next."""

    start: Array
    end: Array
    early: Array
    """Whether the late switches at the end are left for the next span."""


class _Inputs(NamedTuple):
    """What stays the same within a span."""

    system: AbstractSystem
    run: Solving
    start: Array
    end: Array
    early: Array
    allowed: Array
    """The most steps."""


class Integrator:
    """Its functions are traced once, however often a solver or a derivative calls them."""

    def __init__(self, run: Solving, unravel: Callable[[Array], Any]) -> None:
        self.unravel = unravel

        @traced_once
        def rates(t: Array, y: Array, args: Any) -> Array:
            return _flat(args[0].derivative(t, unravel(y), args[1]))

        def derivative(t: Any, y: Array, args: Any) -> Array:
            return rates(jnp.asarray(t, float), y, args)

        def diffusion(increments: Array, t: Any, y: Array, args: Any) -> Array:
            system, held = args
            change = system.diffusion(increments, jnp.asarray(t, float), unravel(y), held)
            return _flat(change)

        def terms(args: Any) -> diffrax.AbstractTerm:
            if (path := args[0].noise_path()) is None:
                return SystemTerm(derivative, unravel)
            return diffrax.MultiTerm(diffrax.ODETerm(derivative), NoiseTerm(diffusion, path))

        @traced_once
        def plan(system: AbstractSystem, t: Array, y: Array, held: Any, tolerance: Array) -> Plan:
            return plan_ahead(system, t, unravel(y), held, tolerance)

        @traced_once
        def switch(system: AbstractSystem, due: Array, t: Array, y: Array, held: Any) -> Any:
            state, held = system.switch(due, t, unravel(y), held)
            return _flat(state), held

        self._plan, self._switch = plan, switch
        self._stepper = partial(AdaptiveSteps if run.step is None else FixedSteps, terms=terms)
        turn, reversible = (compiled_once(partial(self._step, kind)) for kind in (False, True))
        reversible = turn if has_one_form(run.solver) else reversible
        self.loop = Loop(_unfinished, turn, reversible, stored=run.stored.shape[0])

    def begin(self, system: AbstractSystem, run: Solving, start: Point) -> Carry:
        """A step of no length makes the first plan, so that needs no code of its own."""
        t, state, held, size = start
        y, yes, zero = _flat(state), jnp.array(True), jnp.zeros((), int)
        shapes = jax.eval_shape(lambda: self._plan(system, t, y, held, _near(run, t)[1]))
        plan = jax.tree.map(jnp.zeros_like, shapes)._replace(time=t)
        memory = self._stepper(run, reversible=False).begin(y, (system, held), size)
        return Carry(t, y, held, plan, memory, yes, jnp.full((), jnp.inf), yes, y, zero - 1, zero)

    def with_held(self, system: AbstractSystem, run: Solving, held: Any, c: Carry) -> Carry:
        plan = self._plan(system, c.t, c.y, held, _near(run, c.t)[1])
        return c._replace(held=held, plan=plan, jumped=jnp.array(True))

    def advance(self, system: AbstractSystem, run: Solving, span: Span, c: Carry) -> Carry:
        """Go on to the next sample, and through the switches that fall on it.

        The sample has the continuous state from before those switches, so that its derivative is
        the one for moving them later, and the held values from after them.
        """
        spans = jnp.maximum(jnp.ceil((span.end - span.start) / run.interval - 1e-6), 1).astype(int)
        run = dataclasses.replace(run, stored=None)
        inputs = _Inputs(system, run, *span, allowed=spans * run.max_steps)
        c = c._replace(sampled=span.end == span.start, steps=jnp.minimum(c.steps, 0))
        c = repeat(self.loop, inputs, c)
        sound = (jnp.abs(c.y) < _LARGEST_STATE).all() & ~jnp.isnan(c.plan.time)
        status = jnp.where(_wants_more(inputs, c), Status.TOO_MANY_STEPS, Status.OK)
        status = jnp.where(sound, status, Status.DIVERGED)
        return c._replace(status=jnp.where(c.status == Status.OK, status, c.status))

    def _step(self, reversible: bool, inputs: _Inputs, c: Carry) -> tuple[Carry, Array]:
        """One attempt at a step, and whether it was kept."""
        system, active = inputs.system, _unfinished(inputs, c)
        stepper = self._stepper(inputs.run, reversible=reversible)
        same, tolerance = _near(inputs.run, inputs.end)
        t1, at_plan, at_sample = _choose_end(stepper, c, inputs.start, inputs.end)
        t1 = jnp.where(active, t1, c.t)

        def hooked(hook: Any, t: Array, y: Array, held: Any) -> tuple[Array, Any]:
            """The steps that only place a switch are too short to count as steps."""
            if not system.has_hooks():
                return y, held
            state, after = hook(t1 - c.t, t, self.unravel(y), held)
            return select(t1 - c.t > tolerance, (_flat(state), after), (y, held))

        y0, held = hooked(system.before_step, c.t, c.y, c.held)
        jumped = c.jumped | system.has_hooks()
        y1, accurate, memory = stepper.attempt(c.t, t1, y0, (system, held), c.memory, jumped)
        y1, held = hooked(system.after_step, t1, y1, held)

        conditions = system.conditions(t1, self.unravel(y1), held)
        t0_, t1_, plan_, conditions = jax.lax.stop_gradient((c.t, t1, c.plan, conditions))
        share = share_before_crossing(plan_, conditions)
        overshot = accurate & ((1 - share) * (t1_ - t0_) > tolerance)
        keep = active & accurate & ~overshot
        t, y, solver = select(keep, (t1, y1, memory.solver), (c.t, c.y, c.memory.solver))
        held = select(keep, held, c.held) if system.has_hooks() else held

        due = c.plan.due & keep & at_plan
        y_after, held = when(due.any(), lambda at: self._switch(system, due, t, *at), (y, held))
        stalled = active & (False if memory.size is None else ~accurate & (memory.size < same))
        after = Carry(
            t=t,
            y=y_after,
            held=held,
            plan=self._plan(system, t, y_after, held, tolerance),
            memory=select(active, memory._replace(solver=solver), c.memory),
            jumped=due.any() | (c.jumped & ~keep),
            limit=jnp.where(overshot, t0_ + share * (t1_ - t0_), jnp.inf),
            sampled=c.sampled | (keep & at_sample),
            y_sample=jnp.where(keep & at_sample, y, c.y_sample),
            steps=c.steps + active,
            status=jnp.where(stalled, Status.STALLED, c.status),
        )
        return after, keep


def _choose_end(
    stepper: FixedSteps, c: Carry, start: Array, end: Array
) -> tuple[Array, Array, Array]:
    """The step's end, and whether that is the planned time or the sample."""
    # A switch on the last sample goes first: only moving it earlier changes anything. A late
    # one is among many, which must all move the same way.
    same = _near(stepper.run, end)[0]
    margin = jnp.where((end == stepper.run.duration) & ~c.plan.late, same, -same)
    plan_first = c.sampled | (c.plan.time < end + margin)
    stop = jnp.where(plan_first, c.plan.time, end)
    free = jnp.minimum(stepper.propose(c.t, start, end, c.memory), c.limit)
    arrives = stop <= free + same
    return jnp.where(arrives, stop, free), arrives & plan_first, arrives & ~plan_first


def _wants_more(inputs: _Inputs, c: Carry) -> Array:
    is_due = c.plan.time <= inputs.end + _near(inputs.run, inputs.end)[0]
    return ~c.sampled | (is_due & ~(inputs.early & c.plan.late))


def _unfinished(inputs: _Inputs, c: Carry) -> Array:
    return _wants_more(inputs, c) & (c.status == Status.OK) & (c.steps < inputs.allowed)


def _near(run: Solving, time: Array) -> tuple[Array, Array]:
    scale = jnp.maximum(jax.lax.stop_gradient(time), run.duration)
    return _SAME_TIME * scale, _EVENT_TOLERANCE * scale


def _flat(state: Any) -> Array:
    return ravel_pytree(state)[0].astype(float)  # An empty one would have 32 bits.
