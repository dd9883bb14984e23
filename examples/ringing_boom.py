"""A boom with an instrument at its tip rings when the engine starts, and again when it stops."""

import sys
from pathlib import Path

import numpy as np

import vmsim as vm

spacecraft = vm.Scenario(
    run=vm.Run(duration=60, sample=0.1),
    hub=vm.Hub(mass=400, inertia=[150, 150, 100], com=[-0.073, 0, 0]),  # It balances the boom.
    effectors={
        "tank": vm.Tank(mass=100, radius=0.3),
        "engine": vm.Thruster(
            tank="tank",
            thrust=100,
            isp=220,
            position=[0, 0, -1],
            direction=[0, 0, 1],
            burns=[[5, 35]],
        ),
        "boom": vm.ModalBeam(
            length=6,
            mass=3,
            bending_stiffness=900,
            damping_ratio=0.02,
            tip_mass=2.7,
            position=[0.7, 0, 0],
        ),
    },
)

if __name__ == "__main__":
    trajectory = vm.simulate(spacecraft)
    settled = vm.equilibrium(spacecraft.set({"engine.burns": None}))["boom.deflection.z"]
    peak = np.abs(trajectory["boom.deflection.z"]).max()
    print(
        f"The tip settles at {1e3 * settled:.1f} mm under thrust, and swings {1e3 * peak:.1f} mm."
    )
    print(f"The root's largest torque is {np.abs(trajectory['boom.root_torque']).max():.2f} N m.")
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results/ringing_boom")
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in vm.plot(trajectory).items():
        figure.savefig(folder / f"{name}.png")
