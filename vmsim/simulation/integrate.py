"""One loop over a diffrax solver's steps, which ends a step on every sample and every switch.

`diffeqsolve` is not used: it takes one mode of differentiation per call, needs a call per segment
between switches, and holds error callbacks that keep a program out of the compile cache.
"""

from typing import Any, NamedTuple

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.dynamics.system import AbstractSystem
from vmsim.simulation.events import Plan, plan_ahead, share_before_crossing
from vmsim.simulation.loops import recomputed, repeat, when
from vmsim.simulation.run import Run
from vmsim.simulation.status import Status
from vmsim.simulation.stepping import AdaptiveSteps, FixedSteps, Memory

# As shares of the duration: times this close are the same, and a zero this near has been found.
_SAME_TIME, _EVENT_TOLERANCE = 1e-13, 1e-10
_LARGEST_STATE = 1e30
_STEPS_PER_CONDITION = 12


class History(NamedTuple):
    """The states at the sample times, and how the run ended."""

    state: Any
    held: Any
    status: Array
    reached: Array
    """The last sample time with a sound state."""
    steps: Array


class _Carry(NamedTuple):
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


def integrate(system: AbstractSystem, run: Run) -> History:
    return _integrate(system, run=run)


@eqx.filter_custom_jvp
def _integrate(system: AbstractSystem, *, run: Run) -> History:
    return _Integrator(system, run, differentiable=False).history()


@_integrate.def_jvp
def _integrate_jvp(primals: Any, tangents: Any, *, run: Run) -> tuple[History, History]:
    """Only derivatives pay for the bounded loop that reverse mode needs."""

    def bounded(system: AbstractSystem) -> History:
        return _Integrator(system, run, differentiable=True).history()

    return eqx.filter_jvp(bounded, primals, tangents)


class _Integrator:
    def __init__(self, system: AbstractSystem, run: Run, differentiable: bool) -> None:
        self.system, self.run, self.differentiable = system, run, differentiable
        self.same, self.tolerance = _SAME_TIME * run.duration, _EVENT_TOLERANCE * run.duration
        state, held = system.start()
        y, self.unravel = ravel_pytree(state)

        @jax.jit  # Traced once, however often the solver calls it.
        def derivative(t: Any, y: Any, held: Any) -> Array:
            return ravel_pytree(system.derivative(jnp.asarray(t, float), self.unravel(y), held))[0]

        # Keeping a stage's hundreds of intermediates would double a gradient's compile time.
        term = diffrax.ODETerm(recomputed(derivative) if differentiable else derivative)
        kind = AdaptiveSteps if run.step is None else FixedSteps
        self.stepper = kind(run, term, differentiable)
        t, yes, zero = jnp.zeros(()), jnp.array(True), jnp.zeros((), int)
        plan = plan_ahead(system, t, state, held, self.tolerance)
        memory = self.stepper.begin(y, held)
        self.first = _Carry(t, y, held, plan, memory, yes, t + jnp.inf, yes, y, zero, zero)
        self.max_steps = run.max_steps or self._default_max_steps(plan)

    def history(self) -> History:
        times = self.run.times()
        intervals = np.c_[np.append(0.0, times[:-1]), times]
        advance = recomputed(self._advance) if self.differentiable else self._advance
        last, (y, held, status, steps) = jax.lax.scan(advance, self.first, intervals)
        reached = jnp.where(status == Status.OK, times, 0.0).max()
        return History(jax.vmap(self.unravel)(y), held, last.status, reached, steps.sum())

    def _default_max_steps(self, plan: Plan) -> int:
        steps = self.run.steps_per_sample() + _STEPS_PER_CONDITION * len(plan.conditions)
        if self.run.step is not None and not self.system.may_switch_often():
            return steps
        return steps + 2 * len(plan.due) + max(2**12, 2**21 // len(self.run.times()))

    def _advance(self, c: _Carry, interval: Array) -> tuple[_Carry, tuple[Any, ...]]:
        """Go on to the next sample, and through the switches that fall on it.

        The sample has the continuous state from before those switches, so that its derivative is
        the one for moving them later, and the held values from after them.
        """
        start, end = interval

        def wants_more(c: _Carry) -> Array:
            return ~c.sampled | (c.plan.time <= end + self.same)

        def unfinished(c: _Carry) -> Array:
            return wants_more(c) & (c.status == Status.OK) & (c.steps < self.max_steps)

        def step(c: _Carry) -> _Carry:
            return self._step(c, start, end, unfinished(c))

        c = c._replace(sampled=end == start, steps=jnp.zeros_like(c.steps))
        c = repeat(unfinished, step, c, self.max_steps if self.differentiable else None)
        sound = (jnp.abs(c.y) < _LARGEST_STATE).all() & ~jnp.isnan(c.plan.time)
        status = jnp.where(wants_more(c), Status.TOO_MANY_STEPS, Status.OK)
        status = jnp.where(sound, status, Status.DIVERGED)
        c = c._replace(status=jnp.where(c.status == Status.OK, status, c.status))
        return c, (c.y_sample, c.held, c.status, c.steps)

    def _step(self, c: _Carry, start: Array, end: Array, active: Array) -> _Carry:
        t1, at_plan, at_sample = self._choose_end(c, start, end)
        t1 = jnp.where(active, t1, c.t)
        y1, accurate, memory = self.stepper.attempt(c.t, t1, c.y, c.held, c.memory, c.jumped)

        t0_, t1_, y1_, plan_ = jax.lax.stop_gradient((c.t, t1, y1, c.plan))
        conditions = self.system.conditions(t1_, self.unravel(y1_), c.held)
        share = jax.lax.stop_gradient(share_before_crossing(plan_, conditions))
        overshot = accurate & ((1 - share) * (t1_ - t0_) > self.tolerance)
        keep = active & accurate & ~overshot
        t, y, solver = _select(keep, (t1, y1, memory.solver), (c.t, c.y, c.memory.solver))

        due = c.plan.due & keep & at_plan
        y_after, held = when(due.any(), lambda pair: self._switch(due, t, *pair), (y, c.held))
        stalled = active & (False if memory.size is None else ~accurate & (memory.size < self.same))
        return _Carry(
            t=t,
            y=y_after,
            held=held,
            plan=plan_ahead(self.system, t, self.unravel(y_after), held, self.tolerance),
            memory=_select(active, memory._replace(solver=solver), c.memory),
            jumped=due.any() | (c.jumped & ~keep),
            limit=jnp.where(overshot, t0_ + share * (t1_ - t0_), jnp.inf),
            sampled=c.sampled | (keep & at_sample),
            y_sample=jnp.where(keep & at_sample, y, c.y_sample),
            steps=c.steps + active,
            status=jnp.where(stalled, Status.STALLED, c.status),
        )

    def _choose_end(self, c: _Carry, start: Array, end: Array) -> tuple[Array, Array, Array]:
        """The step's end, and whether that is the planned time or the sample."""
        # A switch on the last sample goes first: only moving it earlier changes anything.
        margin = jnp.where(end == self.run.duration, self.same, -self.same)
        plan_first = c.sampled | (c.plan.time < end + margin)
        stop = jnp.where(plan_first, c.plan.time, end)
        free = jnp.minimum(self.stepper.propose(c.t, start, end, c.memory), c.limit)
        arrives = stop <= free + self.same
        return jnp.where(arrives, stop, free), arrives & plan_first, arrives & ~plan_first

    def _switch(self, due: Array, t: Array, y: Array, held: Any) -> tuple[Array, Any]:
        state, held = self.system.switch(due, t, self.unravel(y), held)
        return ravel_pytree(state)[0], held


def _select(predicate: Array, chosen: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(predicate, a, b), chosen, other)
