"""A large vehicle for the benchmarks: a comsat through its apogee burn, in 12,000 RK4 steps.

It has two sloshing tanks, an engine, eight pulsed jets, four wheels, two wings of three panels, a
gyro, a star tracker, a Kalman filter and an attitude controller. The last two and the jets' valves
are a user's own code, which every process must trace.
"""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np

import vmsim as vm

IGNITION, CUT_OFF = 30.0, 530.0
AIM = np.array([1.0, 1.0, 0.0, 0.0]) / np.sqrt(2)
MOMENTS = np.array([5200.0, 2700.0, 3900.0])
# Each jet's position and force. The first four push along the engine, and the others roll.
JETS = [([x, y, -1.5], [0, 0, 22.0]) for x, y in itertools.product((1, -1), repeat=2)]
JETS += [([0, y, 0], [push, 0, 0]) for y, push in itertools.product((1.1, -1.1), (10.0, -10.0))]
DUTY_PER_TORQUE = np.linalg.pinv(np.array([np.cross(*jet) for jet in JETS]).T)
SPIN_AXES = np.array([[2**0.5 * x, 2**0.5 * y, 1] for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1))])
SPIN_AXES /= np.sqrt(3)
GYRO_NOISE, GYRO_DRIFT, STAR_NOISE = 1e-5, 1e-8, 5e-5


def estimate(tick: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A multiplicative Kalman filter of the attitude and the gyro's bias."""
    kept, period, seen = tick.memory, tick.period, tick.readings["stars.attitude"]
    omega = tick.readings["gyro.omega"] - kept["bias"]
    attitude = jnp.where(tick.first, seen, vm.rotated(kept["attitude"], omega * period))
    jacobian = jnp.hstack([jnp.cross(omega, jnp.eye(3)), -jnp.eye(3)])
    transition = jnp.eye(6) + period * jnp.vstack([jacobian, jnp.zeros((3, 6))])
    noise = jnp.repeat(jnp.array([(GYRO_NOISE * period) ** 2, GYRO_DRIFT**2 * period]), 3)
    spread = transition @ kept["covariance"] @ transition.T + jnp.diag(noise)
    is_new = jnp.round(tick.time / period) % 2 == 0  # The tracker is half as fast.
    gain = is_new * jnp.linalg.solve(spread[:3, :3] + STAR_NOISE**2 * jnp.eye(3), spread[:3]).T
    turn, shift = jnp.split(gain @ vm.turn_between(attitude, seen), 2)
    spread -= gain @ spread[:3]
    return {}, {
        "attitude": vm.rotated(attitude, turn),
        "omega": omega - shift,
        "bias": kept["bias"] + shift,
        "covariance": (spread + spread.T) / 2,
    }


def point(tick: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The jets settle the liquids and hold the attitude, and the wheels take over afterward."""
    error = vm.turn_between(jnp.asarray(AIM), tick.readings["filter.attitude"])
    omega, time = tick.readings["filter.omega"], tick.time
    integral = (tick.memory["integral"] + error * tick.period) * (time >= IGNITION)
    torque = -MOMENTS * (tick.parameters @ jnp.stack([error, omega, integral]))
    groups = (DUTY_PER_TORQUE @ torque).reshape(2, 4)
    settling = jnp.array([[0.5], [0.0]]) * (time < IGNITION)
    on_jets = time < CUT_OFF + 20
    duty = jnp.clip(groups - groups.min(1, keepdims=True) + settling, 0, 1).ravel() * on_jets
    motors = np.linalg.pinv(SPIN_AXES.T) @ (MOMENTS * (9e-4 * error + 0.054 * omega)) * ~on_jets
    commands = {f"wheel_{i}.torque": motor for i, motor in enumerate(motors)}
    return commands, {"integral": integral, "duty": duty}


class Valves(vm.AbstractEffector):
    """Each cycle it opens every jet for its duty, unless that is less than the shortest pulse."""

    cycle: float = vm.fields.number("s", above=0)
    lag: float = vm.fields.number("s", at_least=0)
    shortest: float = vm.fields.number("s", at_least=0)

    def reads(self) -> tuple[str, ...]:
        return ("pointing.duty",)

    def initial_state(self) -> vm.State:
        return vm.State(held={"cycles": jnp.zeros(()), "closes": jnp.full(len(JETS), -1.0)})

    def _opens(self, now: Any) -> Any:
        return self.lag + self.cycle * now.held["cycles"]

    def next_switch(self, now: Any) -> Any:
        closes = now.held["closes"]
        return jnp.minimum(self._opens(now), jnp.where(closes < 0, jnp.inf, closes).min())

    def switch(self, now: Any) -> vm.State:
        opens, time, closes = self._opens(now), self.next_switch(now), now.held["closes"]
        widths = self.cycle * now.readings["pointing.duty"]
        fresh = jnp.where(widths < self.shortest, -1.0, opens + widths)
        closes = jnp.where(opens <= time, fresh, jnp.where(closes > time, closes, -1.0))
        return vm.State(held={"cycles": now.held["cycles"] + (opens <= time), "closes": closes})

    def commands(self, now: Any) -> dict[str, Any]:
        return {f"jet_{i}.throttle": 1.0 * (end >= 0) for i, end in enumerate(now.held["closes"])}


def hardware() -> dict[str, Any]:
    feed: Any = {"tank": ["fuel", "oxidizer"], "mixture": [1, 1.65]}
    tank: Any = {"radius": 0.62, "damping_ratio": 0.005}
    wheel: Any = {"spin_inertia": 0.108, "mass": 8, "max_torque": 0.2, "max_rate": "6000 rpm"}
    panel: Any = {"mass": 22, "length": 2.2, "width": 2, "stiffness": 4000, "damping": 20}
    parts: dict[str, Any] = {
        "fuel": vm.SloshingTank(fluid="mmh", mass=740, position=[0, 0, 0.75], **tank),
        "oxidizer": vm.SloshingTank(fluid="nto", mass=1220, position=[0, 0, -0.55], **tank),
        "engine": vm.Thruster(
            thrust=450,
            isp=320,
            position=[0.002, 0, -1.7],
            direction=[0.0026, 0.0017, 1],
            burns=[[IGNITION, CUT_OFF]],
            **feed,
        ),
        "valves": Valves(cycle=0.5, lag=0.01, shortest=0.015),
        "gyro": vm.Gyro(period=0.1, noise=GYRO_NOISE, drift=GYRO_DRIFT, bias=[5e-6, -1e-5, 2e-6]),
        "stars": vm.StarTracker(period=0.2, noise=STAR_NOISE),
    }
    for i, (position, force) in enumerate(JETS):
        jet: Any = {"thrust": np.linalg.norm(force), "position": position, "direction": force}
        parts[f"jet_{i}"] = vm.Thruster(isp=285, throttle=0, **jet, **feed)
    for i, axis in enumerate(SPIN_AXES):
        parts[f"wheel_{i}"] = vm.ReactionWheel(axis=axis, rate=105.0 * (-1) ** i, **wheel)
    for wing, side in (("north", 1), ("south", -1)):
        parent, reach = None, 1.2
        for name in (f"{wing}_{i}" for i in range(3)):
            hinge: Any = {"position": [0, side * reach, 0], "direction": [0, side, 0]}
            parts[name] = vm.HingedPanel(parent=parent, axis=[1, 0, 0], **hinge, **panel)
            parent, reach = name, panel["length"]
    return parts


def comsat(duration: float = 600) -> vm.Scenario:
    zero, covariance = np.zeros(3), np.diag(np.repeat([1e-8, 1e-10], 3))
    navigation = vm.Controller(
        law=estimate,
        period=0.1,
        readings=["gyro.omega", "stars.attitude"],
        memory={"attitude": AIM, "omega": zero, "bias": zero, "covariance": covariance},
    )
    pointing = vm.Controller(
        law=point,
        period=0.5,
        readings=["filter.attitude", "filter.omega"],
        commands=[f"wheel_{i}.torque" for i in range(len(SPIN_AXES))],
        parameters=[0.04, 0.32, 0.0015],
        memory={"integral": zero, "duty": np.zeros(len(JETS))},
    )
    return vm.Scenario(
        run=vm.Run(duration=duration, step=0.05, sample=0.5),
        hub=vm.Hub(mass=1380, inertia=[1700, 1600, 1200], com=[0.003, -0.002, 0.1]),
        gravity=vm.PointGravity(body="earth", oblate=True),
        orbit=vm.Orbit(
            semi_major_axis="24396 km",
            eccentricity=0.7283,
            inclination="6 deg",
            true_anomaly="179 deg",
        ),
        initial=vm.Initial(attitude=AIM),
        effectors=hardware(),
        controllers={"filter": navigation, "pointing": pointing},
    )
