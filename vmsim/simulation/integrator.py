"""One loop over a diffrax solver's steps, which ends a step on every sample and every switch.

`diffeqsolve` is not used: it takes one mode of differentiation per call, needs a call per segment
between switches, and holds error callbacks that keep a program out of the compile cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.dynamics.system import AbstractSystem
from vmsim.maths.branching import when
from vmsim.maths.vectors import select
from vmsim.simulation.events import Plan, plan_ahead, share_before_crossing
from vmsim.simulation.grid import Point
from vmsim.simulation.loops import Loop, repeat
from vmsim.simulation.noise import NoiseTerm
from vmsim.simulation.radau import SystemTerm
from vmsim.simulation.run import Run
from vmsim.simulation.status import Status
from vmsim.simulation.stepping import AdaptiveSteps, FixedSteps, Memory

# As shares of the duration, or of a later time: times this close are the same, and a zero this near
# has been found.
_SAME_TIME, _EVENT_TOLERANCE = 1e-13, 1e-10
_LARGEST_STATE = 1e30
# The steps allowed beyond the fixed ones, and those whose states reverse mode keeps at a time.
_SPARE_PER_SAMPLE, _SPARE_PER_RUN = 2**15, 2**22
_STORED_PER_RUN, _MOST_STORED = 2**13, 2**13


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


class _Inputs(NamedTuple):
    """What stays the same from one sample to the next."""

    system: AbstractSystem
    start: Array
    end: Array
    allowed: Array
    """The most steps."""
    early: Array
    """Whether the late switches at the end are left for the next interval."""


class Integrator:
    def __init__(self, run: Run, unravel: Callable[[Array], Any]) -> None:
        self.run, self.unravel = run, unravel
        samples, fixed = len(run.times()), run.steps_per_sample()
        self.max_steps = run.max_steps or fixed + max(_SPARE_PER_SAMPLE, _SPARE_PER_RUN // samples)

        @eqx.filter_jit  # Traced once, however often the solver calls it.
        def derivative(t: Any, y: Any, args: Any) -> Array:
            system, held = args
            return _flat(system.derivative(jnp.asarray(t, float), unravel(y), held))

        def diffusion(increments: Array, t: Any, y: Array, args: Any) -> Array:
            system, held = args
            change = system.diffusion(increments, jnp.asarray(t, float), unravel(y), held)
            return _flat(change)

        def terms(drift: Any, args: Any) -> diffrax.AbstractTerm:
            if (path := args[0].noise_path()) is None:
                return SystemTerm(drift, unravel)
            return diffrax.MultiTerm(diffrax.ODETerm(drift), NoiseTerm(diffusion, path))

        # Keeping a stage's hundreds of intermediates would double a gradient's compile time.
        recomputed = eqx.filter_checkpoint(derivative, prevent_cse=False)
        kind = AdaptiveSteps if run.step is None else FixedSteps
        self.stepper = kind(run, partial(terms, derivative), reversible=False)
        self.loop = Loop(
            self._unfinished,
            partial(self._step, self.stepper),
            partial(self._step, kind(run, partial(terms, recomputed), reversible=True)),
            stored=min(fixed + _STORED_PER_RUN // samples + 8, _MOST_STORED),
        )

    def begin(self, system: AbstractSystem, start: Point) -> Carry:
        t, state, held, size = start
        y, yes, zero = _flat(state), jnp.array(True), jnp.zeros((), int)
        plan = plan_ahead(system, t, state, held, self._near(t)[1])
        memory = self.stepper.begin(y, (system, held), size)
        return Carry(t, y, held, plan, memory, yes, jnp.full((), jnp.inf), yes, y, zero, zero)

    def with_held(self, system: AbstractSystem, held: Any, c: Carry) -> Carry:
        plan = plan_ahead(system, c.t, self.unravel(c.y), held, self._near(c.t)[1])
        return c._replace(held=held, plan=plan, jumped=jnp.array(True))

    def advance(
        self, system: AbstractSystem, start: Array, end: Array, early: Any, c: Carry
    ) -> Carry:
        """Go on to the next sample, and through the switches that fall on it.

        The sample has the continuous state from before those switches, so that its derivative is
        the one for moving them later, and the held values from after them.
        """
        spans = jnp.maximum(jnp.ceil((end - start) / self.run.interval() - 1e-6), 1).astype(int)
        inputs = _Inputs(system, start, end, spans * self.max_steps, jnp.asarray(early))
        c = c._replace(sampled=end == start, steps=jnp.zeros_like(c.steps))
        c = repeat(self.loop, inputs, c)
        sound = (jnp.abs(c.y) < _LARGEST_STATE).all() & ~jnp.isnan(c.plan.time)
        status = jnp.where(self._wants_more(inputs, c), Status.TOO_MANY_STEPS, Status.OK)
        status = jnp.where(sound, status, Status.DIVERGED)
        return c._replace(status=jnp.where(c.status == Status.OK, status, c.status))

    def _wants_more(self, inputs: _Inputs, c: Carry) -> Array:
        is_due = c.plan.time <= inputs.end + self._near(inputs.end)[0]
        return ~c.sampled | (is_due & ~(inputs.early & c.plan.late))

    def _near(self, time: Array) -> tuple[Array, Array]:
        scale = jnp.maximum(jax.lax.stop_gradient(time), self.run.duration)
        return _SAME_TIME * scale, _EVENT_TOLERANCE * scale

    def _unfinished(self, inputs: _Inputs, c: Carry) -> Array:
        return self._wants_more(inputs, c) & (c.status == Status.OK) & (c.steps < inputs.allowed)

    def _step(self, stepper: FixedSteps, inputs: _Inputs, c: Carry) -> tuple[Carry, Array]:
        """One attempt at a step, and whether it was kept."""
        system, active = inputs.system, self._unfinished(inputs, c)
        same, tolerance = self._near(inputs.end)
        t1, at_plan, at_sample = self._choose_end(c, inputs.start, inputs.end)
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

        def switch(pair: tuple[Array, Any]) -> tuple[Array, Any]:
            state, held = system.switch(due, t, self.unravel(pair[0]), pair[1])
            return _flat(state), held

        due = c.plan.due & keep & at_plan
        y_after, held = when(due.any(), switch, (y, held))
        stalled = active & (False if memory.size is None else ~accurate & (memory.size < same))
        after = Carry(
            t=t,
            y=y_after,
            held=held,
            plan=plan_ahead(system, t, self.unravel(y_after), held, tolerance),
            memory=select(active, memory._replace(solver=solver), c.memory),
            jumped=due.any() | (c.jumped & ~keep),
            limit=jnp.where(overshot, t0_ + share * (t1_ - t0_), jnp.inf),
            sampled=c.sampled | (keep & at_sample),
            y_sample=jnp.where(keep & at_sample, y, c.y_sample),
            steps=c.steps + active,
            status=jnp.where(stalled, Status.STALLED, c.status),
        )
        return after, keep

    def _choose_end(self, c: Carry, start: Array, end: Array) -> tuple[Array, Array, Array]:
        """The step's end, and whether that is the planned time or the sample."""
        # A switch on the last sample goes first: only moving it earlier changes anything. A late
        # one is among many, which must all move the same way.
        same = self._near(end)[0]
        margin = jnp.where((end == self.run.duration) & ~c.plan.late, same, -same)
        plan_first = c.sampled | (c.plan.time < end + margin)
        stop = jnp.where(plan_first, c.plan.time, end)
        free = jnp.minimum(self.stepper.propose(c.t, start, end, c.memory), c.limit)
        arrives = stop <= free + same
        return jnp.where(arrives, stop, free), arrives & plan_first, arrives & ~plan_first


def _flat(state: Any) -> Array:
    return ravel_pytree(state)[0].astype(float)  # An empty one would have 32 bits.
