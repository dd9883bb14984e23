"""A torpedo-shaped vehicle takes a depth and a heading and holds them in a cross current.

It starts light, and trims itself with a ballast tank. It saves underwater_vehicle.png.
"""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import vmsim as vm

DEPTH, HEADING = 12.0, np.radians(60)


def pitch_and_heading(attitude: Any) -> tuple[Any, Any]:
    nose = vm.rotation_matrix(attitude)[..., 0]
    return -jnp.arcsin(nose[..., 2]), jnp.arctan2(nose[..., 1], nose[..., 0])


def autopilot(tick: vm.Tick) -> dict[str, Any]:
    pitch, heading = pitch_and_heading(tick.readings["hub.attitude"])
    _, pitch_rate, yaw_rate = tick.readings["hub.omega"]
    too_deep = tick.readings["hub.position.z"] - DEPTH
    wanted_pitch = jnp.clip(0.15 * too_deep, -0.35, 0.35)
    off_course = (heading - HEADING + np.pi) % (2 * np.pi) - np.pi
    # The tank takes over the steady load from the fins, which is the loop's integral term.
    trim = -0.05 * tick.period * jnp.clip(too_deep, -0.2, 0.2)
    return {
        "elevator.angle": 1.2 * (pitch - wanted_pitch) + 0.8 * pitch_rate,
        "rudder.angle": 0.6 * off_course + 0.8 * yaw_rate,
        "tank.fill": tick.previous["tank.fill"] + trim,
    }


def tail_fin(axis: list[float]) -> vm.Fin:
    servo: Any = {"max_angle": "14 deg", "max_rate": "30 deg/s", "lag": 0.2}
    shape: Any = {"area": 0.035, "lift_slope": 3.2, "drag": 0.015, "induced_drag": 0.2}
    return vm.Fin(position=[-0.75, 0, 0], axis=axis, **shape, **servo)


hull = vm.Hull(
    shape="ellipsoid",
    semi_axes=[0.8, 0.1, 0.1],
    medium="submerged",
    drag=0.15,
    viscous_friction=True,
    linear_damping=[0, 0, 0, 0.3, 0, 0],
)
screw = vm.Propeller(
    position=[-0.85, 0, 0],
    diameter=0.14,
    rate="800 rpm",
    thrust_coefficient=[0.35, -0.3],
    torque_coefficient=[0.04, -0.028],
    wake=0.15,
)
scenario = vm.Scenario(
    run=vm.Run(duration=120, sample=0.2, step=0.05),
    gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
    water=vm.Water(
        density=1025, profile_depths=[0, 20], profile_currents=[[0, -0.5, 0], [0, -0.1, 0]]
    ),
    hub=vm.Hub(mass=33.8, inertia=[0.15, 4.4, 4.4], com=[0, 0, 0.02]),
    initial=vm.Initial(position=[0, 0, 3], velocity=[1.2, -0.4, 0]),
    effectors={
        "hull": hull,
        "screw": screw,
        "elevator": tail_fin([0, 1, 0]),
        "rudder": tail_fin([0, 0, 1]),
        "tank": vm.BallastTank(volume="1 L", fill=0.3, max_rate="20 mL/s"),
    },
    controllers={
        "autopilot": vm.Controller(
            law=autopilot,
            period=0.1,
            readings=["hub.attitude", "hub.omega", "hub.position.z"],
            commands=["elevator.angle", "rudder.angle", "tank.fill"],
        )
    },
)


def main(folder: Path = Path()) -> vm.Trajectory:
    run = vm.simulate(scenario)
    time, (_, heading) = np.asarray(run.time), pitch_and_heading(run["hub.attitude"])
    figure, axes = plt.subplots(4, sharex=True, figsize=(9, 8), layout="constrained")
    axes[0].plot(time, run["hub.position.z"])
    axes[0].axhline(DEPTH, color="0.5", linestyle=":")
    axes[0].set(title="Holding depth and heading", ylabel="Depth (m)", ylim=(14, 0))
    axes[1].plot(time, np.degrees(heading))
    axes[1].axhline(np.degrees(HEADING), color="0.5", linestyle=":")
    axes[1].set(ylabel="Heading (deg)")
    for name in ("elevator", "rudder"):
        axes[2].plot(time, np.degrees(run[f"{name}.angle"]), label=name.capitalize())
    axes[2].set(ylabel="Angle (deg)")
    axes[2].legend()
    axes[3].plot(time, run["tank.mass"])
    axes[3].set(ylabel="Ballast (kg)", xlabel="Time (s)")
    figure.savefig(folder / "underwater_vehicle.png", dpi=110)
    plt.close(figure)
    depth, course = run["hub.position.z"][-1], np.degrees(heading[-1])
    print(f"It ends {depth:.2f} m deep on a heading of {course:.1f} degrees.")
    return run


if __name__ == "__main__":
    main()
