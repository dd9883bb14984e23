"""One loop over a diffrax solver's steps, which ends a step on every sample and every event.

`diffeqsolve` is not used: it takes one mode of differentiation per call, needs a call per segment
between events, and holds error callbacks that keep a program out of the compile cache.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import diffrax
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import Float

from vmsim.compiler.tracing import when
from vmsim.compiler.wrappers import compiled_once, traced_once
from vmsim.integrate.adjoint import WhileLoop, repeat
from vmsim.integrate.events import Plan, fraction_before_crossing, plan_ahead
from vmsim.integrate.grid import Point
from vmsim.integrate.noise import Brownian, NoiseTerm
from vmsim.integrate.settings import SolverSettings
from vmsim.integrate.solvers import has_one_form
from vmsim.integrate.step_size import AdaptiveSteps, FixedSteps, Memory
from vmsim.integrate.terms import SystemTerm
from vmsim.maths.arrays import Count, Flag, Scalar
from vmsim.maths.vectors import select
from vmsim.systems.diagram import Diagram, DiagramContext, Discrete, States
from vmsim.systems.status import Status
from vmsim.systems.system import Context

# As fractions of the duration, or of a later time: times this close are the same, and a zero this
# near has been found.
_SAME_TIME, _EVENT_TOLERANCE = 1e-13, 1e-10
_LARGEST_STATE = 1e30

_Arguments: TypeAlias = tuple[Diagram, Discrete]
_Flat: TypeAlias = tuple[Scalar, Array, Discrete]
_Hook: TypeAlias = Callable[[Scalar, DiagramContext], DiagramContext]


class Carry(NamedTuple):
    t: Scalar
    y: Float[Array, " states"]
    discrete: Discrete
    plan: Plan
    memory: Memory
    jumped: Flag
    limit: Scalar
    """The latest end of the next step, after one that went past a condition's zero."""
    sampled: Flag
    y_sample: Float[Array, " states"]
    steps: Count
    status: Count


class Span(NamedTuple):
    """From one sample to the next."""

    start: Scalar
    end: Scalar
    early: Flag
    """Whether the late events at the end are left for the next span."""


class _Inputs(NamedTuple):
    """What stays the same within a span."""

    system: Diagram
    run: SolverSettings
    start: Scalar
    end: Scalar
    early: Flag
    allowed: Count
    """The most steps."""


class Integrator:
    """It steps a flat state. Each function is traced once, however often it is called."""

    def __init__(self, run: SolverSettings, unravel: Callable[[Array], States]) -> None:
        self.unravel = unravel

        @traced_once
        def rates(t: Scalar, y: Array, args: _Arguments) -> Array:
            return _flat(args[0].derivative(Context(t, unravel(y), args[1])))

        @traced_once
        def plan(system: Diagram, noise: Brownian | None, at: _Flat, tolerance: Scalar) -> Plan:
            return plan_ahead(system, self.context(*at), noise, tolerance)

        @traced_once
        def switch(system: Diagram, due: Array, at: _Flat) -> tuple[Array, Discrete]:
            _, state, discrete = system.switch(due, self.context(*at))
            return _flat(state), discrete

        self._rates, self._plan, self._switch = rates, plan, switch
        iterate, reversible = (compiled_once(partial(self._step, kind)) for kind in (False, True))
        reversible = iterate if has_one_form(run.solver) else reversible
        self.loop = WhileLoop(_unfinished, iterate, reversible, stored=run.stored.shape[0])

    def context(self, t: ArrayLike, y: Array, discrete: Discrete) -> DiagramContext:
        return Context(jnp.asarray(t, float), self.unravel(y), discrete)

    def begin(self, system: Diagram, run: SolverSettings, start: Point) -> Carry:
        """A step of no length makes the first plan, so that needs no code of its own."""
        (t, state, discrete), size = start
        y, yes, zero = _flat(state), jnp.array(True), jnp.zeros((), int)
        at = (t, y, discrete)
        shapes = jax.eval_shape(lambda: self._plan(system, run.noise, at, _near(run, t)[1]))
        plan = jax.tree.map(jnp.zeros_like, shapes)._replace(time=t)
        memory = self._stepper(run, reversible=False).begin(y, (system, discrete), size)
        return Carry(
            t, y, discrete, plan, memory, yes, jnp.full((), jnp.inf), yes, y, zero - 1, zero
        )

    def with_discrete(
        self, system: Diagram, run: SolverSettings, discrete: Discrete, c: Carry
    ) -> Carry:
        plan = self._plan(system, run.noise, (c.t, c.y, discrete), _near(run, c.t)[1])
        return c._replace(discrete=discrete, plan=plan, jumped=jnp.array(True))

    def advance(self, system: Diagram, run: SolverSettings, span: Span, c: Carry) -> Carry:
        """Go on to the next sample, and through the events that fall on it.

        The sample has the continuous state from before those events, so that its derivative is
        the one for moving them later, and the discrete state from after them.
        """
        spans = jnp.maximum(jnp.ceil((span.end - span.start) / run.interval - 1e-6), 1).astype(int)
        run = dataclasses.replace(run, stored=None)
        inputs = _Inputs(system, run, *span, allowed=spans * run.max_steps)
        c = c._replace(sampled=span.end == span.start, steps=jnp.minimum(c.steps, 0))
        c = repeat(inputs, c, loop=self.loop)
        sound = (jnp.abs(c.y) < _LARGEST_STATE).all() & ~jnp.isnan(c.plan.time)
        status = jnp.where(_wants_more(inputs, c), Status.TOO_MANY_STEPS, Status.OK)
        status = jnp.where(sound, status, Status.DIVERGED)
        return c._replace(status=jnp.where(c.status == Status.OK, status, c.status))

    def _stepper(self, run: SolverSettings, reversible: bool) -> FixedSteps:
        def derivative(t: ArrayLike, y: Array, args: _Arguments) -> Array:
            return self._rates(jnp.asarray(t, float), y, args)

        term: diffrax.AbstractTerm = SystemTerm(derivative, self.unravel)
        if (noise := run.noise) is not None:

            def diffusion(increments: Array, t: ArrayLike, y: Array, args: _Arguments) -> Array:
                at = self.context(t, y, args[1])
                return _flat(args[0].diffusion(noise.by_source(increments), at))

            term = diffrax.MultiTerm(diffrax.ODETerm(derivative), NoiseTerm(diffusion, noise))
        return (AdaptiveSteps if run.step is None else FixedSteps)(run, term, reversible)

    def _step(self, reversible: bool, inputs: _Inputs, c: Carry) -> tuple[Carry, Array]:
        """Attempt one step, and return whether it was kept."""
        system, active = inputs.system, _unfinished(inputs, c)
        stepper = self._stepper(inputs.run, reversible=reversible)
        same, tolerance = _near(inputs.run, inputs.end)
        t1, at_plan, at_sample = _choose_end(stepper, c, inputs.start, inputs.end)
        t1 = jnp.where(active, t1, c.t)

        def hooked(hook: _Hook, t: Scalar, y: Array, discrete: Discrete) -> tuple[Array, Discrete]:
            """The steps that only place an event are too short to count as steps."""
            if not system.has_hooks():
                return y, discrete
            _, state, after = hook(t1 - c.t, self.context(t, y, discrete))
            return select(t1 - c.t > tolerance, (_flat(state), after), (y, discrete))

        y0, discrete = hooked(system.before_step, c.t, c.y, c.discrete)
        jumped = c.jumped | system.has_hooks()
        y1, accurate, memory = stepper.attempt(c.t, t1, y0, (system, discrete), c.memory, jumped)
        y1, discrete = hooked(system.after_step, t1, y1, discrete)

        conditions = system.events(self.context(t1, y1, discrete)).conditions
        t0_, t1_, plan_, conditions = jax.lax.stop_gradient((c.t, t1, c.plan, conditions))
        fraction = fraction_before_crossing(plan_, conditions)
        overshot = accurate & ((1 - fraction) * (t1_ - t0_) > tolerance)
        keep = active & accurate & ~overshot
        t, y, solver = select(keep, (t1, y1, memory.solver), (c.t, c.y, c.memory.solver))
        discrete = select(keep, discrete, c.discrete) if system.has_hooks() else discrete

        due = c.plan.due & keep & at_plan
        y_after, discrete = when(
            due.any(), lambda at: self._switch(system, due, (t, *at)), (y, discrete)
        )
        stalled = active & (False if memory.size is None else ~accurate & (memory.size < same))
        after = Carry(
            t=t,
            y=y_after,
            discrete=discrete,
            plan=self._plan(system, inputs.run.noise, (t, y_after, discrete), tolerance),
            memory=select(active, memory._replace(solver=solver), c.memory),
            jumped=due.any() | (c.jumped & ~keep),
            limit=jnp.where(overshot, t0_ + fraction * (t1_ - t0_), jnp.inf),
            sampled=c.sampled | (keep & at_sample),
            y_sample=jnp.where(keep & at_sample, y, c.y_sample),
            steps=c.steps + active,
            status=jnp.where(stalled, Status.STALLED, c.status),
        )
        return after, keep


def _choose_end(
    stepper: FixedSteps, c: Carry, start: Scalar, end: Scalar
) -> tuple[Array, Array, Array]:
    """Return the step's end, and whether that is the planned time or the sample."""
    # An event on the last sample goes first: only moving it earlier changes anything. A late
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


def _near(run: SolverSettings, time: Array) -> tuple[Array, Array]:
    scale = jnp.maximum(jax.lax.stop_gradient(time), run.duration)
    return _SAME_TIME * scale, _EVENT_TOLERANCE * scale


def _flat(state: States) -> Array:
    return ravel_pytree(state)[0].astype(float)  # An empty one would have 32 bits.
