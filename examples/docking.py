"""A probe on a shock absorber meets a funnel off center, and thrust slides it into the throat."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import vmsim as vm

THROAT, TIP = 2.0, 0.05


def petal(quarter: int) -> vm.Collider:
    """One side of a funnel that opens toward -x, at 45 degrees to that axis."""
    turn = Rotation.from_euler("zx", [-45, 90 * quarter], degrees=True)
    return vm.Collider(
        shape="box",
        size=[0.8, 0.06, 1.0],
        position=turn.apply([-0.3, 0.03, 0]) - [THROAT, 0, 0],
        attitude=turn.as_quat(scalar_first=True),
        material="funnel",
    )


station = vm.Vehicle(
    hub=vm.Hub(mass=20_000, inertia=[40_000, 90_000, 90_000]),
    initial=vm.Initial(position=[THROAT + 2.5, 0, 0]),
    effectors={f"petal_{quarter}": petal(quarter) for quarter in range(4)},
)
scenario = vm.Scenario(
    run=vm.Run(duration=8, sample=0.02, step=0.002),
    contact=vm.Contact(
        pairs={"probe": vm.MaterialPair(materials=["tip", "funnel"], dynamic_friction=0.1)}
    ),
    hub=vm.Hub(mass=2_000, inertia=[1_500, 2_500, 2_500]),
    initial=vm.Initial(position=[0, 0.15, -0.08], velocity=[0.15, 0, 0]),
    effectors={
        "absorber": vm.SlidingBody(
            mass=10,
            position=[2, 0, 0],
            axis=[-1, 0, 0],
            stiffness=2_000,
            damping=3_000,
            min_displacement=0,
            max_displacement=0.3,
        ),
        "tip": vm.Collider(parent="absorber", radius=TIP, material="tip"),
        "marker": vm.Anchor(parent="absorber"),
        "push": vm.Force(force=[60, 0, 0]),
    },
    objects={"station": station},
)


def main(folder: Path = Path()) -> tuple[vm.Trajectory, np.ndarray]:
    run = vm.simulate(scenario)
    turn = Rotation.from_quat(np.array(run["station.hub.attitude"]), scalar_first=True)
    offset = np.array(run["marker.position"] - run["station.hub.position"])
    tip = turn.inv().apply(offset) + np.array([THROAT, 0, 0])
    figure, axes = plt.subplots(3, figsize=(8, 7), sharex=True, layout="constrained")
    axes[0].plot(run.time, tip, label=["Along the axis", "Across, y", "Across, z"])
    axes[0].set(title="The tip, from the funnel's throat", ylabel="m")
    axes[0].legend()
    axes[1].plot(run.time, np.linalg.norm(run["tip.force"], axis=1))
    axes[1].set(title="Force on the tip", ylabel="N")
    axes[2].plot(run.time, 1000 * run["absorber.displacement"])
    axes[2].set(title="Stroke of the absorber", xlabel="Time (s)", ylabel="mm")
    figure.savefig(folder / "docking.png", dpi=110)
    plt.close(figure)
    miss = 1000 * np.hypot(*tip[-1, 1:])
    print(
        f"First touch at {run.events['tip.touchdown']:.3f} s. It ends {miss:.1f} mm off the axis."
    )
    return run, tip


if __name__ == "__main__":
    main()
