"""A scenario as MJCF: a hub, a welded body per tank, a slide or two hinges per slosh mass."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import numpy as np

from vmsim.effectors.force import Force
from vmsim.effectors.slosh import SphericalPendulum, SpringMass
from vmsim.effectors.tank import Tank
from vmsim.effectors.thruster import Thruster
from vmsim.environment.gravity import PointGravity, UniformGravity
from vmsim.errors import Problem
from vmsim.simulation.scenario import Scenario

BOB_INERTIA = 1e-4
# A small bob gets this share of its m L^2 instead, so that it changes the swing just as little.
_BOB_SHARE = 2e-6
# MuJoCo's compiler refuses a moving body with less. The twin puts the true values back.
_LEAST = 1e-14
_KNOWN = (Tank, SpringMass, SphericalPendulum, Thruster, Force)


def unrepresentable(scenario: Scenario) -> Iterator[Problem]:
    """The parts of a scenario that the twin cannot express."""
    remedy = "Compare a scenario without it, and check it with vmsim.audit."
    if scenario.gravity is not None and type(scenario.gravity) not in (
        PointGravity,
        UniformGravity,
    ):
        kind = type(scenario.gravity).__name__
        yield Problem("gravity", f"is a {kind}, which the MJX twin cannot represent. {remedy}")
    jointed = any(not isinstance(e, Tank | Thruster | Force) for e in scenario.effectors.values())
    if scenario.hub.fixed and not jointed:
        reason = "leaves nothing that moves, which MJX cannot run. Free the hub, or add a joint."
        yield Problem("hub.fixed", reason, True)
    for name, effector in scenario.effectors.items():
        if type(effector) not in _KNOWN:
            reason = (
                f"is a {type(effector).__name__}, which the MJX twin cannot represent. {remedy}"
            )
            yield Problem(f"effectors.{name}", reason)
        parent = scenario.effectors.get(effector.parent or "hub")
        if type(parent) in (SphericalPendulum, Thruster, Force):
            reason = (
                "is no rigid frame in the MJX twin. Mount it on the hub, a tank or a spring mass."
            )
            yield Problem(f"effectors.{name}.parent", reason, effector.parent)


def left_out(scenario: Scenario) -> list[str]:
    """What MJCF cannot hold, and the twin adds at every evaluation."""
    effectors: list[Any] = list(scenario.effectors.values())
    kinds = {type(effector) for effector in effectors}
    items = {
        "point gravity": isinstance(scenario.gravity, PointGravity),
        "draining": Thruster in kinds or any(type(e) is Tank and e.leak > 0 for e in effectors),
        "burn times": any(type(e) is Thruster and e.burns is not None for e in effectors),
        "the cos^2(theta) in the damping of each phi hinge": SphericalPendulum in kinds,
    }
    return [item for item, present in items.items() if present]


def body_name(name: str) -> str:
    return "world.body" if name == "world" else name


def principal_moments(effector: Any, bob_inertia: float | None) -> np.ndarray:
    """Of a tank's or a slosh mass's body, at the start."""
    if isinstance(effector, Tank):
        return np.full(3, 2 / 5 * effector.mass * effector.radius**2)
    if isinstance(effector, SpringMass):
        return np.zeros(3)
    fitting = min(BOB_INERTIA, _BOB_SHARE * effector.mass * effector.length**2)
    return np.full(3, fitting if bob_inertia is None else bob_inertia)


def to_mjcf(scenario: Scenario, bob_inertia: float | None) -> str:
    root = Element("mujoco", model="vmsim")
    if missing := left_out(scenario):
        root.append(Comment(f" Not in this file, which holds time zero: {'; '.join(missing)}. "))
    _add(root, "compiler", angle="radian")
    gravity, run, initial = scenario.gravity, scenario.run, scenario.initial
    uniform = gravity.acceleration if isinstance(gravity, UniformGravity) else np.zeros(3)
    option = _add(root, "option", gravity=uniform, integrator="RK4", jacobian="dense")
    if run.step is not None:
        option.set("timestep", repr(run.step))
    _add(option, "flag", contact="disable", constraint="disable")

    hub = _add(
        _add(root, "worldbody"), "body", name="hub", pos=initial.position, quat=initial.attitude
    )
    moments, axes = np.linalg.eigh(scenario.hub.inertia)
    _add_inertial(hub, scenario.hub.mass, scenario.hub.com, moments, xyaxes=axes.T[:2])
    key: dict[str, list[float]] = {"qpos": [], "qvel": [], "ctrl": []}
    if not scenario.hub.fixed:
        _add(hub, "freejoint", name="hub")
        key["qpos"] += [*initial.position, *initial.attitude]
        key["qvel"] += [*initial.velocity, *initial.omega]
    actuators = _add(root, "actuator")

    def mount(parent_name: str, parent: Element) -> None:
        """MuJoCo numbers joints depth first, so the keyframe is filled in that order."""
        for name, effector in scenario.effectors.items():
            if (effector.parent or "hub") != parent_name:
                continue
            if isinstance(effector, Thruster | Force):
                key["ctrl"].append(_add_load(parent, actuators, name, effector))
            else:
                body = _add_body(parent, name, effector, bob_inertia, key)
                mount(name, body)

    mount("hub", hub)
    _add(_add(root, "keyframe"), "key", name="initial", **{k: v for k, v in key.items() if v})
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _add_body(
    parent: Element, name: str, e: Any, bob_inertia: float | None, key: dict[str, list[float]]
) -> Element:
    body = _add(parent, "body", name=body_name(name), pos=e.position)
    center = [e.length, 0, 0] if isinstance(e, SphericalPendulum) else [0, 0, 0]
    _add_inertial(body, e.mass, center, principal_moments(e, bob_inertia))
    if isinstance(e, SpringMass):
        spring = {"stiffness": e.stiffness, "damping": e.damping}
        _add(body, "joint", name=f"{name}.slide", type="slide", axis=e.axis, **spring)
        key["qpos"].append(e.displacement)
        key["qvel"].append(e.rate)
    if isinstance(e, SphericalPendulum):
        # The rod is the body's x axis and starts toward y. So a swing in one plane, even all the
        # way round, turns phi alone and stays clear of the poles at theta = 90 degrees.
        pole = np.cross(e.direction, e.direction_rate)
        if np.linalg.norm(pole) < 1e-12:
            pole = np.cross(e.direction, np.eye(3)[np.abs(e.direction).argmin()])
        ahead = np.cross(pole / np.linalg.norm(pole), e.direction)
        body.set("xyaxes", _text([e.direction, ahead]))
        for angle, axis in (("phi", [0, 0, 1]), ("theta", [0, 1, 0])):
            _add(body, "joint", name=f"{name}.{angle}", axis=axis, damping=e.damping * e.length**2)
        key["qpos"] += [0.0, 0.0]
        key["qvel"] += [ahead @ e.direction_rate, 0.0]
    return body


def _add_load(parent: Element, actuators: Element, name: str, e: Thruster | Force) -> float:
    """An actuator whose control, which is returned, is the share of the load that acts."""
    if isinstance(e, Thruster):
        gear, control = [*(e.thrust * e.direction), 0, 0, 0], e.throttle
    else:
        gear, control = [*e.force, *e.torque], 1.0
    _add(parent, "site", name=name, pos=e.position)
    _add(actuators, "general", name=name, site=name, gear=gear)
    return control


def _add_inertial(body: Element, mass: Any, center: Any, moments: np.ndarray, **frame: Any) -> None:
    moments = np.maximum(moments, _LEAST)
    moments[2] = min(moments[2], moments[0] + moments[1])  # MuJoCo allows no rounding here.
    _add(body, "inertial", mass=max(mass, _LEAST), pos=center, diaginertia=moments, **frame)


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    return SubElement(parent, tag, {name: _text(value) for name, value in attributes.items()})


def _text(value: Any) -> str:
    return value if isinstance(value, str) else " ".join(repr(float(x)) for x in np.ravel(value))
