"""How much to enlarge slosh and bending, which are mostly too small to see."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from vmsim.effectors.flexible.base import AbstractFlexible
from vmsim.effectors.flexible.reeled_cable import ReeledCable
from vmsim.effectors.slosh import SpringMass
from vmsim.report.animation.cast import Cast
from vmsim.report.animation.poses import Pose

_FACTORS = (2, 5, 10, 20, 50, 100, 200, 500, 1000)
_LARGEST = {"Slosh": 0.45, "Bending": 0.15}
"""As drawn: in radians or tank radii, and in lengths of the body."""
_ROUNDING = 1e-7


class Magnified(NamedTuple):
    """One factor for each kind, so that what is compared has one scale."""

    kinds: dict[str, float]
    effectors: dict[str, float]


def unmagnified(cast: Cast) -> Magnified:
    """It names every effector, so that other factors need no other program."""
    return Magnified({}, dict.fromkeys(cast, 1.0))


def magnified(cast: Cast, poses: Mapping[str, Pose]) -> Magnified:
    """`poses` are true to scale, and begin with the run's first sample."""
    motions: dict[str, dict[str, float]] = {kind: {} for kind in _LARGEST}
    for name, role in cast.items():
        pose, part = poses[name], role.part
        # A reel's coordinates include the length paid out, which must stay true.
        if isinstance(part, AbstractFlexible) and not isinstance(part, ReeledCable):
            outline = pose.marks["outline"]
            length = float(np.linalg.norm(np.ptp(outline[0], axis=0)))
            motions["Bending"][name] = _travel(outline) / length if length else np.inf
        elif "swing" in pose.marks:
            motions["Slosh"][name] = _travel(pose.marks["swing"])
        elif isinstance(part, SpringMass) and part.tank is not None and pose.bodies is not None:
            own = np.einsum("ti,tij->tj", pose.bodies.center[:, 0] - pose.origin, pose.rotation)
            if radius := getattr(cast[role.prefix + part.tank].part, "radius", 0.0):
                motions["Slosh"][name] = _travel(own) / radius
    result = unmagnified(cast)
    for kind, moved in motions.items():
        most = max(moved.values(), default=0.0)
        if fitting := [f for f in _FACTORS if most > _ROUNDING and f * most <= _LARGEST[kind]]:
            result.kinds[kind] = fitting[-1]
            result.effectors.update(dict.fromkeys(moved, fitting[-1]))
    return result


def _travel(points: Any) -> float:
    return float(np.linalg.norm(points - points[0], axis=-1).max())
