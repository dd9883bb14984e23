"""The reference burn in vmsim, Basilisk and MJX: one core, the same RK4 step, in one run."""

import importlib.metadata
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 9
# Each side's set-up stays outside the clock, and gives the call that is timed.
Prepare = Callable[[], Callable[[], Any]]


def seconds(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def interleaved(
    sides: dict[str, Prepare], rounds: int = ROUNDS
) -> dict[str, tuple[float, float, Any]]:
    """For each side: its first call's time, the median of the others, and its result."""
    turns = [{name: seconds(ready()) for name, ready in sides.items()} for _ in range(1 + rounds)]
    return {
        name: (first, statistics.median(turn[name][0] for turn in turns[1:]), result)
        for name, (first, result) in turns[0].items()
    }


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


PARTS = {"single_runs": single_runs, "second_process": second_process}


def main() -> None:
    """Each part runs in a process of its own. They share a compile cache that starts empty."""
    if len(sys.argv) > 1:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        else:
            print("This system cannot pin a process to one core.")
        PARTS[sys.argv[1]]()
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
