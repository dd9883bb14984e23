"""What the twin integrates, and what it holds between switches. Entries go by effector's name."""

from typing import NamedTuple

from jax import Array


class TwinState(NamedTuple):
    qpos: Array
    qvel: Array
    liquid: dict[str, Array]
    """In each tank, with its slosh masses."""
    valves: dict[str, Array]
    """Of the engines with a lag."""
    delta_v: Array
    delta_v_vector: Array


class TwinDiscrete(NamedTuple):
    edges_passed: dict[str, Array]
    """Of each timetable."""
    tripped: dict[str, Array]
    """Whether a tank is dry, a transfer has filled its target, or a wheel is at its top speed."""
    events: dict[str, Array]
    """When each tank first ran dry and each stop ended the run; infinite until then."""
