"""A steel buoy with a ballast weight in an irregular sea. It saves buoy.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import vmsim as vm

can = vm.Hull(
    shape="cylinder",
    radius=0.6,
    length=2.4,
    axis=[0, 0, 1],
    density=7850,
    thickness="4 mm",
    drag=0.9,
    skin_friction=0.005,
    linear_damping=[0, 0, 1200, 600, 600, 0],  # For the waves that it makes itself.
)
scenario = vm.Scenario(
    run=vm.Run(duration=90, sample=0.1, step=0.05),
    gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
    home=vm.Home(latitude="63.5 deg", longitude="9.2 deg"),
    water=vm.Water(
        density=1025, current=[0, 0.2, 0], significant_height=1.2, peak_period=7, seed=3
    ),
    hub=vm.Hub(mass=1400, inertia=[120, 120, 200], com=[0, 0, 1.0]),
    initial=vm.Initial(position=[0, 0, 0.3], velocity=[0, 0.2, 0]),
    effectors={"can": can},
)


def main(folder: Path = Path()) -> vm.Trajectory:
    run = vm.simulate(scenario)
    time, height = np.asarray(run.time), -np.asarray(run["hub.position.z"])
    lean = np.degrees(np.arcsin(-np.asarray(vm.rotation_matrix(run["hub.attitude"]))[:, 0, 2]))
    figure, axes = plt.subplots(3, sharex=True, figsize=(9, 7), layout="constrained")
    axes[0].plot(time, run["water.elevation"], label="Surface")
    axes[0].plot(time, height - height[0], label="Buoy")
    axes[0].set(title="A buoy in a sea of 1.2 m and 7 s", ylabel="Heave (m)")
    axes[0].legend(loc="upper left", ncols=2)
    axes[1].plot(time, lean)
    axes[1].set(ylabel="Lean to the north (deg)")
    axes[2].plot(time, 100 * np.asarray(run["can.submerged"]))
    axes[2].set(ylabel="Submerged (%)", xlabel="Time (s)")
    figure.savefig(folder / "buoy.png", dpi=110)
    plt.close(figure)
    end = np.degrees([run["hub.latitude"][-1], run["hub.longitude"][-1]])
    print(f"It drifts to {end[0]:.5f} N, {end[1]:.5f} E.")
    return run


if __name__ == "__main__":
    main()
