"""Whether a vehicle can start as its tables say."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vmsim.dynamics.hub import Hub, Initial
from vmsim.errors import Problem, suggest
from vmsim.maths.tracing import is_traced
from vmsim.parameters.words import as_names


def start_problems(craft: Any, gravity: Any) -> Iterator[Problem]:
    initial = craft.initial
    if is_traced((initial, gravity, craft.orbit)) or np.ndim(initial.position) != 1:
        return
    if craft.hub.is_held and not is_traced(craft.hub):
        yield from _held_problems(craft.hub, initial)
    if craft.orbit is not None:
        if craft.hub.fixed or craft.hub.confined or np.any([initial.position, initial.velocity]):
            reason = (
                "sets the position and the velocity of a free hub. Leave those out of [initial]."
            )
            yield Problem("orbit", reason)
        yield from craft.orbit.problems_about(gravity)
    elif gravity is not None and (fault := gravity.fault_at(np.asarray(initial.position))):
        yield Problem("initial.position", fault, initial.position)


def settling_problems(craft: Any) -> Iterator[Problem]:
    for name in as_names(craft.initial.settled) if np.ndim(craft.hub.mass) == 0 else ():
        if name not in craft.effectors:
            reason = f"is no effector. {suggest(name, craft.effectors, 'Names here')}"
        elif not craft.effectors[name].can_settle():
            reason = "has no free coordinates that could come to rest. Leave it out."
        else:
            continue
        yield Problem("initial.settled", f'lists "{name}", which {reason}')


def _held_problems(hub: Hub, initial: Initial) -> Iterator[Problem]:
    def in_axes(vector: np.ndarray, sense: int) -> np.ndarray:
        """Inertial ones for 1, and the hub's for -1. Unlike JAX, NumPy stays concrete in jit."""
        w, v = sense * initial.attitude[0], initial.attitude[1:]
        return vector + 2 * np.cross(v, np.cross(v, vector) + w * vector)

    motions = {"velocity": initial.velocity, "omega": in_axes(initial.omega, 1)}
    if hub.confined == "plane" and not hub.point and not hub.massless:
        normal = in_axes(hub.axis, -1)
        if normal @ hub.inertia @ normal <= 1e-12 * np.trace(hub.inertia):
            reason = "has no moment about hub.axis to turn with. Give one, or set point = true."
            yield Problem("hub.inertia", reason, hub.inertia)
    for (name, motion), free in zip(motions.items(), hub.freedoms(), strict=True):
        if np.linalg.norm(motion - free @ motion) <= 1e-6 * np.linalg.norm(motion):
            continue
        if hub.fixed:
            reason = "moves a hub that is fixed. Leave it out, or set hub.fixed = false."
        elif not np.any(free):
            reason = "turns a hub that cannot turn. Leave it out."
        else:
            way = "across" if (name, hub.confined) == ("velocity", "plane") else "along"
            reason = f"takes the hub out of its {hub.confined}. Point it {way} hub.axis."
        yield Problem(f"initial.{name}", reason, getattr(initial, name))
