"""Draw docs/vehicle.png: one frame of the animation of a spacecraft whose engine has just lit."""

from pathlib import Path

import vmsim as vm

PICTURE = Path(__file__).parents[1] / "docs" / "vehicle.png"


def array(side: int) -> vm.Plate:
    return vm.Plate(
        length=2.5,
        width=1.5,
        mass=22,
        bending_stiffness=60,
        damping_ratio=0.02,
        modes=2,
        modes_across=1,
        position=[1.1 * side, 0, 0.5],
        direction=[side, 0, 0],
    )


spacecraft = vm.Scenario(
    run=vm.Run(duration=1.2, sample=0.1),
    hub=vm.Hub(mass=700, inertia=[560, 600, 510]),
    effectors={
        "tank": vm.SloshingTank(
            fluid="hydrazine",
            radius=0.85,
            fill=0.55,
            damping_ratio=0.005,
            position=[0, 0, -0.2],
            direction=[0.4, 0.1, -1],
        ),
        "engine": vm.Thruster(
            tank="tank", thrust=890, isp=235, position=[0, 0, -1.2], direction=[0, 0, 1]
        ),
        "left array": array(-1),
        "right array": array(1),
        "trim": vm.Force(force=[45, 0, 45], position=[0.5, 0, 1.2]),
    },
)

if __name__ == "__main__":
    animation = vm.animate(spacecraft, azimuth="-68 deg", elevation="20 deg")
    animation.figure(0.7).savefig(PICTURE, dpi=160)
