"""A four-legged lander touches down on the Moon: where it tips over, with and without slosh."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import vmsim as vm

SPAN, HEIGHT, FOOT = 1.55, 1.6, 0.15
# A sphere of 0.7 m radius, half full of hydrazine.
LIQUID, SLOSHING, PENDULUM, TANK_HEIGHT = 720.0, 0.5797, 0.641 * 0.7, 0.6

legs: dict[str, Any] = {}
for name, (x, y) in {"a": (1, 1), "b": (1, -1), "c": (-1, -1), "d": (-1, 1)}.items():
    legs[f"strut_{name}"] = vm.SlidingBody(
        mass=15,
        position=[SPAN * x, SPAN * y, -HEIGHT],
        axis=[0, 0, 1],
        stiffness=12_000,
        damping=2_500,
        min_displacement=0,
        max_displacement=0.3,
    )
    legs[f"foot_{name}"] = vm.Collider(parent=f"strut_{name}", radius=FOOT, material="pad")

scenario = vm.Scenario(
    run=vm.Run(duration=12, sample=0.04, solver="semi_implicit_euler", step=0.004),
    gravity=vm.UniformGravity(acceleration=[0, 0, -1.62]),
    ground=vm.Ground(material="regolith"),
    contact=vm.Contact(
        model="rigid",
        pairs={
            "feet": vm.MaterialPair(
                materials=["pad", "regolith"], static_friction=0.9, dynamic_friction=0.8
            )
        },
    ),
    hub=vm.Hub(mass=600, inertia=[500, 500, 450]),
    initial=vm.Initial(position=[0, 0, HEIGHT + FOOT + 0.1], velocity=[0.8, 0, -1.5]),
    effectors={
        "tank": vm.Tank(mass=LIQUID * (1 - SLOSHING), position=[0, 0, TANK_HEIGHT]),
        "slosh": vm.SphericalPendulum(
            tank="tank",
            mass=LIQUID * SLOSHING,
            length=PENDULUM,
            damping=15,
            position=[0, 0, TANK_HEIGHT],
            direction=[0, 0, -1],
        ),
        **legs,
    },
)
# The same mass at the same center, with none of it free. It is the same compiled program.
frozen = scenario.set(
    {
        "slosh.mass": 1e-9,
        "slosh.damping": 0,
        "tank.mass": LIQUID,
        "tank.position.z": TANK_HEIGHT - SLOSHING * PENDULUM,
    }
)


def landings(slopes: np.ndarray, speeds: np.ndarray) -> dict[str, np.ndarray]:
    """Upright and drifting downhill, with the uphill feet just clear of the ground."""
    slope, speed = (grid.ravel() for grid in np.meshgrid(np.radians(slopes), speeds))
    return {
        "ground.normal": np.c_[np.sin(slope), 0 * slope, np.cos(slope)],
        "initial.position.z": HEIGHT + SPAN * np.tan(slope) + FOOT / np.cos(slope) + 0.1,
        "initial.velocity.x": speed,
    }


def largest_tilt(trajectory: vm.Trajectory) -> dict[str, Any]:
    upright = vm.rotation_matrix(trajectory["hub.attitude"])[:, 2, 2]
    return {"tilt": jnp.degrees(jnp.arccos(upright.min().clip(-1, 1)))}


def main(folder: Path = Path(), count: int = 11) -> dict[str, np.ndarray]:
    slopes, speeds = np.linspace(0, 25, count), np.linspace(0, 3, count)
    cases, tilts = {"With slosh": scenario, "Liquid frozen": frozen}, {}
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
    for axis, (name, case) in zip(axes, cases.items(), strict=True):
        runs = vm.sweep(case, landings(slopes, speeds), largest_tilt)
        tilts[name] = tilt = runs["tilt"].to_numpy().reshape(count, count)
        colors = plt.get_cmap("viridis").with_extremes(over="lightgray")
        cells = axis.pcolormesh(slopes, speeds, tilt, cmap=colors, vmin=0, vmax=60)
        axis.set(title=name, xlabel="Slope (deg)")
        print(f"{name}: {(tilt > 60).sum()} of {tilt.size} landings tip over.")
    axes[0].set(ylabel="Speed downhill (m/s)")
    figure.colorbar(cells, ax=axes, extend="max", label="Largest tilt (deg); gray tips over")
    figure.savefig(folder / "lander.png", dpi=110)
    plt.close(figure)
    return tilts


if __name__ == "__main__":
    main()
