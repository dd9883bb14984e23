"""Single runs of the reference burn, and its gradient, beside Basilisk and MJX.

Libraries are imported late, once the process has been pinned to its core.
"""

from collections.abc import Callable
from typing import Any

from sweep_speed import single, swept
from timing import Prepare, interleaved, seconds

ACCURACY = 1e-6


def single_runs() -> None:
    import numpy as np
    from basilisk_peer import BasiliskRun

    import vmsim as vm

    burn = vm.reference_burn(sample=5)
    twin = vm.Twin(burn)

    def end(run: Callable[[], vm.Trajectory]) -> Prepare:
        return lambda: lambda: np.asarray(run()["hub.position"])[-1]

    times = interleaved(
        {
            "vmsim": end(lambda: vm.simulate(burn)),
            "Basilisk": lambda: BasiliskRun(burn).run,
            "MJX": end(twin.simulate),
        }
    )
    changed, _ = seconds(end(lambda: vm.simulate(burn.set({"engine.thrust": 460.0})))())
    adaptive = burn.set({"run.solver": "dopri8", "run.step": None, "run.rtol": 1e-13})
    truth = end(lambda: vm.simulate(adaptive))()()
    print(f"{'':10}{'per run':>10}{'ratio':>8}{'compile':>10}{'final error':>14}")
    for name, (first, median, position) in times.items():
        compiling = "" if name == "Basilisk" else f"{first - median:.1f} s"
        ratio, error = median / times["vmsim"][1], np.linalg.norm(position - truth)
        print(f"{name:10}{median * 1e3:7.1f} ms{ratio:8.1f}{compiling:>10}{error:12.1e} m")
    print(f"The first run with another thrust takes {changed * 1e3:.0f} ms.")


def best_solvers() -> None:
    """Each side takes the loosest tolerance, of its best solver, that ends within `ACCURACY`."""
    import numpy as np
    from basilisk_peer import BasiliskRun

    import vmsim as vm

    burn = vm.reference_burn(sample=100)

    def ours(tolerance: float) -> Prepare:
        run = {"run.solver": "dopri8", "run.step": None, "run.rtol": tolerance}
        scenario = burn.set(run | {"run.atol": tolerance})
        return lambda: lambda: np.asarray(vm.simulate(scenario)["hub.position"])[-1]

    def theirs(tolerance: float) -> Prepare:
        return lambda: BasiliskRun(burn.set({"run.step": 10.0}), "RKF78", tolerance).run

    truth = ours(1e-14)()()

    def loosest(side: Callable[[float], Prepare]) -> Prepare:
        runs = (side(10.0**-digits) for digits in range(7, 14))
        return next(run for run in runs if np.linalg.norm(run()() - truth) < ACCURACY)

    (_, own, _), (_, peer, _) = interleaved({"": loosest(ours), "peer": loosest(theirs)}).values()
    print(
        f"Within {ACCURACY:g} m: Dopri8 takes {own * 1e3:.1f} ms, and Basilisk's RKF78 "
        f"{peer / own:.0f} times as long."
    )


def gradient() -> None:
    import jax
    from basilisk_peer import BasiliskRun

    import vmsim as vm

    burn = vm.reference_burn(sample=5)
    parameters = burn.parameters()
    by_all = jax.jit(jax.grad(lambda p: vm.simulate(burn.set(p))["orbit.semi_major_axis"][-1]))
    sides: dict[str, Prepare] = {
        "Basilisk": lambda: BasiliskRun(burn).run,
        "gradient": lambda: lambda: jax.block_until_ready(by_all(parameters)),
    }
    (_, peer, _), (_, own, _) = interleaved(sides, rounds=5).values()
    print(
        f"A reverse gradient by all {sum(v.size for v in parameters.values())} numbers: "
        f"{own * 1e3:.0f} ms, {peer / own:.1f} times as fast as a run of Basilisk."
    )


def closed_loop() -> None:
    import vmsim as vm

    burn = vm.reference_burn(sample=5)
    limits: Any = {"max_angle": "5 deg", "max_rate": "10 deg/s", "along_velocity": [0, 0, 1]}
    loop = vm.GimbalPD(actuator="engine", period=0.1, kp=0.2, kd=1, **limits)
    closed = burn.set({"engine.gimbal": [0, 0]}).replace(controllers={"loop": loop})
    sensors = {
        "gyro": vm.Gyro(period=0.1, noise=1e-5, drift=1e-7),
        "tracker": vm.StarTracker(period=0.5, noise=1e-4),
    }
    sensed = closed.replace(effectors={**closed.effectors, **sensors})
    sensed = sensed.set({"loop.omega": "gyro.omega", "loop.attitude": "tracker.attitude"})
    scenarios = {"open": burn, "A 10 Hz gimbal loop": closed, "The same on noisy sensors": sensed}
    times = interleaved({name: single(scenario) for name, scenario in scenarios.items()})
    base = times.pop("open")[1]
    for name, (first, median, _) in times.items():
        print(f"{name}: {median / base:.2f} times the open loop; compile {first - median:.1f} s.")
    first, median, _ = interleaved({"": swept(sensed, 128)}, rounds=3)[""]
    print(
        f"A sweep of the last: {median / 128 * 1e3:.1f} ms a run, {median / 128 / base:.2f} times "
        f"one open-loop run; compile {first - median:.1f} s."
    )
