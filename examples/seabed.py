"""A vehicle that is slightly heavy sinks through a current and settles on skids among dunes."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import vmsim as vm

DEPTH, SEMI_AXES, NET_MASS = 20.0, np.array([1.0, 0.35, 0.25]), 12.0
DISPLACED = 1025 * 4 / 3 * np.pi * SEMI_AXES.prod()
NORTH, EAST = np.meshgrid(np.linspace(-6, 6, 49), np.linspace(-3, 3, 25), indexing="ij")
HEIGHTS = 0.15 * np.sin(2 * np.pi * NORTH / 6) + 0.05 * np.sin(2 * np.pi * EAST / 4)

skids = {
    name: vm.Collider(
        shape="capsule",
        radius=0.03,
        length=1.2,
        position=[0, side, 0.35],
        attitude=[1, 0, 1, 0],
        material="skid",
    )
    for name, side in (("port", -0.3), ("starboard", 0.3))
}
scenario = vm.Scenario(
    run=vm.Run(duration=12, sample=0.05, solver="semi_implicit_euler", step=0.005),
    gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
    water=vm.Water(density=1025, current=[0.25, 0, 0]),
    ground=vm.Ground(
        normal=[0, 0, -1],  # The frame is north-east-down.
        position=[0, 0, DEPTH],
        material="sand",
        heights=HEIGHTS,
        spacing=[0.25, 0.25],
    ),
    contact=vm.Contact(
        model="rigid",
        pairs={
            "skids": vm.MaterialPair(
                materials=["skid", "sand"], static_friction=0.6, dynamic_friction=0.45
            )
        },
    ),
    hub=vm.Hub(mass=DISPLACED + NET_MASS, inertia=[14, 80, 85], com=[0, 0, 0.04]),
    initial=vm.Initial(position=[-1.5, 0, DEPTH - 3], velocity=[0.25, 0, 0]),
    effectors={"hull": vm.Hull(shape="ellipsoid", semi_axes=SEMI_AXES, drag=0.8), **skids},
)


def main(folder: Path = Path()) -> vm.Trajectory:
    run = vm.simulate(scenario)
    position, turns = np.array(run["hub.position"]), vm.rotation_matrix(run["hub.attitude"])
    figure, axes = plt.subplots(2, figsize=(8, 7), layout="constrained", height_ratios=[3, 2])
    axes[0].fill_between(NORTH[:, 0], DEPTH - HEIGHTS[:, 12], DEPTH + 1, color="tan")
    axes[0].plot(*position[:, ::2].T, "k:")
    angles = np.linspace(0, 2 * np.pi, 60)
    hull = SEMI_AXES * np.c_[np.cos(angles), 0 * angles, np.sin(angles)]
    for index in (0, 70, 120, -1):
        for outline in (hull, np.array([[-0.6, 0, 0.35], [0.6, 0, 0.35]])):
            axes[0].plot(*(position[index] + outline @ turns[index].T)[:, ::2].T, "C0")
    axes[0].set(xlabel="North (m)", ylabel="Depth (m)", aspect="equal", title="Seen from the side")
    axes[0].set(xlim=(-4, 4), ylim=(DEPTH + 0.5, DEPTH - 3.5))
    for name in skids:
        axes[1].plot(run.time, -run[f"{name}.force.z"], label=name.capitalize())
    axes[1].set(title="Upward force on each skid", xlabel="Time (s)", ylabel="N")
    axes[1].legend()
    figure.savefig(folder / "seabed.png", dpi=110)
    plt.close(figure)
    carried = -(run["port.force.z"] + run["starboard.force.z"])[-1]
    first = min(run.events[f"{name}.touchdown"] for name in skids)
    print(f"It touches down at {first:.2f} s, and the skids end up carrying {carried:.1f} N.")
    return run


if __name__ == "__main__":
    main()
