"""A probe is lowered on a tether from a spacecraft in orbit.

Paying out swings it ahead of the vertical, by the Coriolis force, and the gravity gradient brings
it back. The hub's x axis starts upward and its y axis forward, and it turns once per orbit.
"""

import sys
from pathlib import Path

import numpy as np

import vmsim as vm

RADIUS, MU = 6.9e6, 3.986004418e14
RATE = np.sqrt(MU / RADIUS**3)
LOWERING = 12_000

deployment = vm.Scenario(
    run=vm.Run(duration=18_000, sample=60, step=2),
    gravity=vm.PointGravity(mu=MU, applied="bodies"),
    orbit=vm.Orbit(semi_major_axis=RADIUS),
    hub=vm.Hub(mass=2000, inertia=[2000, 2500, 3000]),
    initial=vm.Initial(omega=[0, 0, RATE], settled="tether"),
    effectors={
        "tether": vm.ReeledCable(
            length=1000,
            mass=2,
            axial_stiffness=2e3,
            damping=2.0,
            elements=4,
            root="pinned",
            direction=[-1, 0, 0],
            tip_mass=50,
            deployed=200,
            motion=[[LOWERING, 1000]],
        )
    },
)

if __name__ == "__main__":
    trajectory = vm.simulate(deployment)
    line = trajectory["tether.tip"] - trajectory["hub.position"]
    up = trajectory["hub.position"] / np.linalg.norm(trajectory["hub.position"], axis=1)[:, None]
    swing = np.degrees(np.arctan2(np.cross(line, up)[:, 2], -(line * up).sum(1)))
    print(f"The probe swings up to {np.abs(swing).max():.1f} deg from the vertical.")
    print(f"The tension ends at {trajectory['tether.tension'][-1]:.3f} N.")
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results/tether_deployment")
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in vm.plot(trajectory).items():
        figure.savefig(folder / f"{name}.png")
