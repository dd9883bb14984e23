"""An underwater glider's sawtooth, made to go farthest by its gradient. It saves glider.png.

The buoyancy engine sits ahead of the center, so it pitches the glider down as it sinks and up as it
rises. How far ahead sets the glide angle. The gradient passes through each turn.
"""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import vmsim as vm

SEMI_AXES, DENSITY = np.array([0.9, 0.11, 0.11]), 1025.0


class Pilot(vm.AbstractEffector):
    """It reverses the engine at the exact time that the glider passes either depth."""

    top: float = vm.fields.number("m", "The depth at which it dives")
    bottom: float = vm.fields.number("m", "The depth at which it climbs")
    volume: float = vm.fields.number("m^3", "That it pumps to either side", above=0)

    def initial_state(self) -> vm.State:
        return vm.State(held={"diving": True})

    def condition(self, now: vm.Now) -> Any:
        depth = now.parent.position[2]
        return jnp.where(now.held["diving"], self.bottom - depth, depth - self.top)

    def switch(self, now: vm.Now) -> vm.State:
        return vm.State(held={"diving": ~now.held["diving"]})

    def commands(self, now: vm.Now) -> dict[str, Any]:
        return {"engine.volume": jnp.where(now.held["diving"], -self.volume, self.volume)}


def wing(area: float, x: float) -> vm.Fin:
    polar: Any = {"lift_slope": 4.0, "drag": 0.015, "induced_drag": 0.15}
    return vm.Fin(area=area, position=[x, 0, 0], axis=[0, 1, 0], medium="submerged", **polar)


hull = vm.Hull(
    shape="ellipsoid",
    semi_axes=SEMI_AXES,
    medium="submerged",
    resolution=80,
    drag=0.1,
    skin_friction=0.005,
)
engine = vm.BuoyancyEngine(position=[0.25, 0, 0], max_volume="250 mL", lag=5, medium="submerged")
scenario = vm.Scenario(
    run=vm.Run(duration=1200, sample=4, step=0.5),
    gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
    water=vm.Water(density=DENSITY),
    hub=vm.Hub(
        mass=DENSITY * 4 / 3 * np.pi * SEMI_AXES.prod(), inertia=[0.3, 8, 8], com=[0, 0, 0.004]
    ),
    initial=vm.Initial(position=[0, 0, 8], velocity=[0.3, 0, 0]),
    effectors={
        "hull": hull,
        "wing": wing(0.1, -0.05),
        "tail": wing(0.03, -0.9),
        "rudder": vm.Fin(
            area=0.04, position=[-0.9, 0, 0], axis=[0, 0, 1], lift_slope=3.0, medium="submerged"
        ),
        "engine": engine,
        "pilot": Pilot(top=8, bottom=50, volume="200 mL"),
    },
)


def main(folder: Path = Path()) -> tuple[vm.Trajectory, vm.Optimum]:
    first = vm.simulate(scenario)
    # Drag has a kink where a face turns into the flow, which ripples the slope of a fixed-step run.
    place = {"engine.position.x": (0.2, 0.9)}
    best = vm.optimize(scenario, "hub.position.x", place, maximize=True, tolerance=5e-3)
    figure, axes = plt.subplots(2, figsize=(9, 6), layout="constrained")
    for run, case in ((first, scenario), (best.trajectory, best.scenario)):
        label = f"Engine {case.get('engine.position.x'):.2f} m ahead"
        north, _, down = np.asarray(run["hub.velocity"]).T
        axes[0].plot(run["hub.position.x"], run["hub.position.z"], label=label)
        axes[1].plot(run.time, np.degrees(np.arctan2(-down, north)))
    axes[0].set(title="20 minutes of gliding", xlabel="North (m)", ylabel="Depth (m)", ylim=(65, 0))
    axes[0].legend(loc="lower right", ncols=2)
    axes[1].set(xlabel="Time (s)", ylabel="Glide angle (deg)", ylim=(-60, 60))
    figure.savefig(folder / "glider.png", dpi=110)
    plt.close(figure)
    print(best.message)
    print(f"The distance grows from {first['hub.position.x'][-1]:.0f} to {best.objective:.0f} m.")
    return first, best


if __name__ == "__main__":
    main()
