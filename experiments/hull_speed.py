"""A floating hull in waves: its speed against real time, its accuracy, and the cost of faces."""

from typing import Any

from timing import interleaved

DURATION, STEP, ROUNDS = 60.0, 0.1, 5
REGULAR = {"wave_amplitude": 0.4, "wave_period": 5.0}
IRREGULAR = {"significant_height": 1.0, "peak_period": 6.0, "spreading": 0.3}


def boat(faces: int, step: float, waves: dict[str, float]) -> Any:
    """A 6 m hull of 6 t, half under water, with the waves on its quarter."""
    import vmsim as vm

    hull = vm.Hull(
        shape="ellipsoid",
        semi_axes=[3, 1.2, 0.8],
        resolution=faces,
        drag=0.8,
        skin_friction=0.004,
        linear_damping=[500, 3000, 12000, 2000, 20000, 8000],
    )
    return vm.Scenario(
        run=vm.Run(duration=DURATION, sample=1, step=step),
        gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
        water=vm.Water(density=1025, wave_direction=0.6, **waves),
        hub=vm.Hub(mass=6000, inertia=[2500, 12000, 13000], com=[0, 0, 0.3]),
        effectors={"hull": hull},
    )


def timed(scenario: Any) -> tuple[float, float, Any]:
    """The processor time of the first run, the median of the others, and the trajectory."""
    import jax

    import vmsim as vm

    sides = {"": lambda: lambda: jax.block_until_ready(vm.simulate(scenario))}
    return interleaved(sides, ROUNDS)[""]


def floating_hull() -> None:
    import numpy as np

    import vmsim as vm

    def gap(run: Any, truth: Any) -> str:
        offset = np.abs(run["hub.position"] - truth["hub.position"])
        turn = np.degrees(vm.angle_between(run["hub.attitude"], truth["hub.attitude"])).max()
        level = offset[:, :2].max()
        return f"{offset[:, 2].max():.1e} m in heave, {level:.1e} m in drift and {turn:.1e} deg"

    runs = {}
    for faces in (320, 980, 3920, 15680):
        first, median, runs[faces] = timed(boat(faces, STEP, REGULAR))
        print(
            f"{faces:,} faces in a regular wave: {DURATION / median:.0f} times real time, "
            f"{median / (DURATION / STEP) / faces * 1e9:.0f} ns per face and step; "
            f"compile {first - median:.0f} s.",
            flush=True,
        )
    finer = vm.simulate(boat(980, STEP / 8, REGULAR))
    print(f"980 faces are within {gap(runs[980], finer)} of an eighth of the step,")
    print(f"and within {gap(runs[980], runs[15680])} of 16 times the faces.", flush=True)
    median = timed(boat(980, STEP, IRREGULAR))[1]
    print(f"980 faces in a spectrum of 32 waves: {DURATION / median:.0f} times real time.")
