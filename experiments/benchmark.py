"""Every benchmark, each beside its peer and on one core. Name a part to run it alone."""

import importlib.metadata
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from cable_speed import cable_growth, released_cable
from hull_speed import floating_hull
from landing import landing
from timing import Prepare, interleaved, seconds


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
        print(f"{name:10}{median * 1e3:7.0f} ms{ratio:8.1f}{compiling:>10}{error:12.1e} m")
    print(f"The first run with another thrust takes {changed * 1e3:.0f} ms.")


def second_process() -> None:
    import vmsim as vm

    burn = vm.reference_burn(sample=5)
    first, _ = seconds(lambda: vm.simulate(burn))
    print(f"The first run of a second process, from the compile cache, takes {first:.1f} s.")


def dispersions() -> dict[str, Any]:
    import vmsim as vm

    paths = ("engine.thrust", "engine.isp", "hub.mass", "tank.mass", "slosh.length", "slosh.mass")
    return dict.fromkeys(paths, vm.Normal(sigma="1 %"))


def batches_and_gradients() -> None:
    import jax
    from basilisk_peer import BasiliskRun

    import vmsim as vm

    burn, runs = vm.reference_burn(sample=5), 128
    parameters = burn.parameters()
    gradient = jax.jit(jax.grad(lambda p: vm.simulate(burn.set(p))["orbit.semi_major_axis"][-1]))
    times = interleaved(
        {
            "Basilisk": lambda: BasiliskRun(burn).run,
            "sweep": lambda: lambda: vm.sweep(burn, dispersions(), "hub.omega", runs=runs),
            "gradient": lambda: lambda: jax.block_until_ready(gradient(parameters)),
        },
        rounds=5,
    )
    peer, count = times["Basilisk"][1], sum(leaf.size for leaf in jax.tree.leaves(parameters))
    for name, label, share in (
        ("sweep", f"A sweep of {runs} runs, per run", 1 / runs),
        ("gradient", f"A reverse gradient by all {count} numbers", 1),
    ):
        first, median, _ = times[name]
        print(
            f"{label}: {median * share * 1e3:.1f} ms, {peer / median / share:.1f} times as fast as "
            f"one Basilisk run; compile {first - median:.1f} s."
        )


def large_sweeps() -> None:
    import resource

    import vmsim as vm

    burn = vm.reference_burn(sample=5)

    def per_run(runs: int, workers: int) -> float:
        settings: Any = {"runs": runs, "workers": workers, "progress": False}
        return seconds(lambda: vm.sweep(burn, dispersions(), "hub.omega", **settings))[0] / runs

    per_run(64, 2)
    turns = [(per_run(1000, 1), per_run(1000, 2)) for _ in range(3)]
    one, two = map(statistics.median, zip(*turns, strict=True))
    print(f"1,000 runs: {one * 1e3:.1f} ms each on one core, {one / two:.2f} times as fast on two.")
    many = per_run(10_000, 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(
        f"10,000 runs on two cores: {many / two:.2f} times the cost per run, "
        f"and a peak of {peak / 1e9:.2f} GB."
    )


def growth() -> None:
    import jax
    import numpy as np

    import vmsim as vm

    burn, random = vm.reference_burn(duration=90, sample=5), np.random.default_rng(0)

    def with_effectors(count: int) -> vm.Scenario:
        """Half spring masses, and half bodies on hinges."""
        effectors: dict[str, Any] = {name: burn.effectors[name] for name in ("tank", "engine")}
        for i in range(count // 2):
            place = {"position": random.normal(size=3), "axis": random.normal(size=3), "mass": 2}
            effectors[f"spring {i}"] = vm.SpringMass(tank="tank", stiffness=1, **place)
            effectors[f"flap {i}"] = vm.HingedBody(
                inertia=[1, 1, 1], com=[0.1, 0, 0], stiffness=1, **place
            )
        return burn.replace(effectors=effectors)

    def with_pulses(count: int) -> vm.Scenario:
        return burn.set({"engine.burns": np.linspace(0.01, 89, 2 * count).reshape(-1, 2)})

    def run(scenario: vm.Scenario) -> Prepare:
        return lambda: lambda: jax.block_until_ready(vm.simulate(scenario))

    run(burn)()()  # JAX's own start-up would count against the first.
    for what, make, few, many in (
        ("effectors", with_effectors, 10, 100),
        ("pulses", with_pulses, 1, 1000),
    ):
        a, b = interleaved({"few": run(make(few)), "many": run(make(many))}).values()
        print(
            f"{many:,} {what} against {few}: {b[1] / a[1]:.1f} times the run time, and "
            f"{(b[0] - b[1]) / (a[0] - a[1]):.2f} times the compile time of {a[0] - a[1]:.1f} s."
        )


def closed_loop() -> None:
    import jax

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
    times = interleaved(
        {n: lambda s=s: lambda: jax.block_until_ready(vm.simulate(s)) for n, s in scenarios.items()}
    )
    base = times.pop("open")[1]
    for name, (first, median, _) in times.items():
        print(f"{name}: {median / base:.2f} times the open loop; compile {first - median:.1f} s.")


ONE_CORE = (
    *(single_runs, second_process, batches_and_gradients, growth, closed_loop),
    *(released_cable, cable_growth, floating_hull, landing),
)
PARTS = {part.__name__: part for part in (*ONE_CORE, large_sweeps)}


def run_part(name: str) -> None:
    if PARTS[name] in ONE_CORE:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        else:
            print("This system cannot pin a process to one core.")
    PARTS[name]()


def main() -> None:
    """Each part runs in a process of its own. They share a compile cache that starts empty."""
    if len(sys.argv) > 1:
        run_part(sys.argv[1])
        return
    packages = (
        f"{name} {importlib.metadata.version(name)}" for name in ("jax", "bsk", "mujoco-mjx")
    )
    print(f"Python {sys.version.split()[0]}, {', '.join(packages)}", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        settings = {**os.environ, "JAX_COMPILATION_CACHE_DIR": cache, "JAX_PLATFORMS": "cpu"}
        for part in PARTS:
            subprocess.run([sys.executable, __file__, part], env=settings, check=True)


if __name__ == "__main__":
    main()
