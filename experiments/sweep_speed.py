"""Sweeps of the reference burn, and how cost grows with the runs and with the vehicle.

Libraries are imported late, once the process has been pinned to its core.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

from timing import Prepare, interleaved, seconds

DISPERSED = ("engine.thrust", "engine.isp", "hub.mass", "tank.mass", "slosh.length", "slosh.mass")


def single(scenario: Any) -> Prepare:
    import jax

    import vmsim as vm

    return lambda: lambda: jax.block_until_ready(vm.simulate(scenario))


def swept(scenario: Any, runs: int, **settings: Any) -> Prepare:
    import vmsim as vm

    paths = [path for path in DISPERSED if path in scenario.parameters()]
    values = dict.fromkeys(paths, vm.Normal(sigma="1 %"))
    settings |= {"runs": runs, "progress": False}
    return lambda: lambda: vm.sweep(scenario, values, "hub.omega", **settings)


def sweeps() -> None:
    from basilisk_peer import BasiliskRun

    import vmsim as vm

    burn, runs = vm.reference_burn(sample=5), {"native": 512, "xla": 64}
    sides = {name: swept(burn, count, backend=name) for name, count in runs.items()}
    times = interleaved({"Basilisk": lambda: BasiliskRun(burn).run, **sides}, rounds=5)
    peer = times.pop("Basilisk")[1]
    for name, (first, median, _) in times.items():
        print(
            f"A sweep of {runs[name]} runs, {name}: {median / runs[name] * 1e3:.1f} ms a run, "
            f"{peer / median * runs[name]:.0f} times as fast as Basilisk; "
            f"compile {first - median:.1f} s."
        )


def large_sweeps() -> None:
    import resource

    import vmsim as vm

    burn = vm.reference_burn(sample=5)

    def per_run(runs: int, workers: int) -> float:
        return seconds(swept(burn, runs, workers=workers)(), time.perf_counter)[0] / runs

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


def with_effectors(count: int) -> Any:
    """A tenth of the burn. Beside its tank and engine, half are spring masses and half hinges."""
    import numpy as np

    import vmsim as vm

    burn, random = vm.reference_burn(duration=90, sample=5), np.random.default_rng(0)
    effectors: dict[str, Any] = {name: burn.effectors[name] for name in ("tank", "engine")}
    for i in range(count // 2):
        place = {"position": random.normal(size=3), "axis": random.normal(size=3), "mass": 2}
        effectors[f"spring {i}"] = vm.SpringMass(tank="tank", stiffness=1, **place)
        effectors[f"flap {i}"] = vm.HingedBody(
            inertia=[1, 1, 1], com=[0.1, 0, 0], stiffness=1, **place
        )
    return burn.replace(effectors=effectors)


def pulses() -> None:
    import numpy as np

    import vmsim as vm

    burn = vm.reference_burn(duration=90, sample=5)
    single(burn)()()  # JAX's own start-up would count against the first.
    burns = {str(n): np.linspace(0.01, 89, 2 * n).reshape(-1, 2) for n in (1, 1000)}
    sides = {name: single(burn.set({"engine.burns": times})) for name, times in burns.items()}
    a, b = interleaved(sides).values()
    print(
        f"1,000 pulses against one: {b[1] / a[1]:.1f} times the run time, and "
        f"{(b[0] - b[1]) / (a[0] - a[1]):.2f} times the compile time of {a[0] - a[1]:.1f} s."
    )


def growth() -> None:
    """It draws results/growth.png."""
    from matplotlib.figure import Figure

    import vmsim as vm

    burn, sizes, counts = vm.reference_burn(sample=5), (1, 4, 16, 64, 256), (2, 10, 30, 100)
    vehicles = {count: with_effectors(count) for count in counts}
    panels = {
        ("Runs in a sweep", "The reference burn"): {
            "One run at a time": {n: (single(burn), 1) for n in (sizes[0], sizes[-1])},
            "Sweep, XLA": {n: (swept(burn, n, backend="xla"), n) for n in sizes[:-1]},
            "Sweep, native": {n: (swept(burn, n), n) for n in sizes},
        },
        ("Spring masses and hinged bodies", "A 90 s burn, in sweeps of 64"): {
            "One run at a time": {n: (single(v), 1) for n, v in vehicles.items()},
            "Sweep, native": {n: (swept(v, 64), 64) for n, v in vehicles.items()},
        },
    }
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, ((label, title), curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, points in curves.items():
            times = interleaved({str(x): side for x, (side, _) in points.items()}, rounds=3)
            costs = [1e3 * times[str(x)][1] / runs for x, (_, runs) in points.items()]
            color = {"One run at a time": "C0", "Sweep, XLA": "C1"}.get(name, "C2")
            axes.loglog(list(points), costs, "o-", label=name, color=color)
            print(f"{label}; {name}:")
            for x, cost, (first, median, result) in zip(points, costs, times.values(), strict=True):
                backend = getattr(result, "attrs", {}).get("backend", "")
                print(f"{x:6}{cost:8.2f} ms; compile {max(first - median, 0):3.0f} s  {backend}")
        axes.set(xlabel=label, ylabel="Time per run on one core (ms)", title=title)
        ticks = sorted({x for points in curves.values() for x in points})
        axes.set_xticks(ticks, map(str, ticks))
        axes.tick_params("x", which="minor", bottom=False)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    Path("results").mkdir(exist_ok=True)
    figure.savefig("results/growth.png", dpi=110)
