"""Accuracy against run time on the reference burn, for each solver, beside Basilisk and MJX.

It writes results/integrators.png. Run it in the environment that `make bench` sets up.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

if hasattr(os, "sched_setaffinity"):  # Before JAX counts the cores.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np
from basilisk_peer import BasiliskRun
from matplotlib.figure import Figure
from timing import Prepare, interleaved

import vmsim as vm

BURN = vm.reference_burn(sample=100)
STEPS, TOLERANCES = (0.5, 0.25, 0.1, 0.05), (1e-5, 1e-7, 1e-9, 1e-11)
# Basilisk's adaptive integrators first try a whole period, and at 100 s RKF78 returns NaN.
TASK_PERIOD = 10.0
STYLES = {"vmsim": "o-", "Basilisk": "s--", "MJX": "^:"}


def fixed(solver: str, step: float) -> vm.Scenario:
    return BURN.set({"run.solver": solver, "run.step": step})


def adaptive(solver: str, tolerance: float) -> vm.Scenario:
    return BURN.set(
        {"run.solver": solver, "run.step": None, "run.rtol": tolerance, "run.atol": tolerance}
    )


def final_position(run: Callable[..., vm.Trajectory], *arguments: Any) -> Prepare:
    return lambda: lambda: np.asarray(run(*arguments)["hub.position"])[-1]


def in_mjx(scenario: vm.Scenario) -> Prepare:
    return final_position(vm.Twin(scenario, bob_inertia=0).simulate)


def in_basilisk(integrator: str, step: float, tolerance: float | None = None) -> Prepare:
    return lambda: BasiliskRun(fixed("rk4", step), integrator, tolerance).run


def main() -> None:
    curves: dict[str, list[Prepare]] = {}
    for solver in ("rk2", "rk4"):
        curves[f"vmsim {solver}"] = [final_position(vm.simulate, fixed(solver, h)) for h in STEPS]
    for solver in ("tsit5", "dopri5", "dopri8"):
        runs = (adaptive(solver, tolerance) for tolerance in TOLERANCES)
        curves[f"vmsim {solver}, adaptive"] = [final_position(vm.simulate, run) for run in runs]
    for name in ("RK2", "RK4"):
        curves[f"Basilisk {name}"] = [in_basilisk(name, h) for h in STEPS]
    for name in ("RKF45", "RKF78"):
        points = [in_basilisk(name, TASK_PERIOD, tolerance) for tolerance in TOLERANCES]
        curves[f"Basilisk {name}, adaptive"] = points
    curves["MJX rk4"] = [in_mjx(fixed("rk4", h)) for h in STEPS]
    curves["MJX dopri8, adaptive"] = [in_mjx(adaptive("dopri8", t)) for t in TOLERANCES]
    truth = final_position(vm.simulate, adaptive("dopri8", 1e-14))()()
    sides = {f"{name} {i}": side for name, curve in curves.items() for i, side in enumerate(curve)}
    times = interleaved(sides, rounds=3)
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    for name, curve in curves.items():
        points = [times[f"{name} {i}"] for i in range(len(curve))]
        costs = [1e3 * median for _, median, _ in points]
        errors = [np.linalg.norm(position - truth) for _, _, position in points]
        axes.plot(costs, errors, STYLES[name.split()[0]], label=name)
        print(name, *(f"{c:.3g} ms, {e:.1e} m;" for c, e in zip(costs, errors, strict=True)))
    axes.set(xlabel="Time per run on one core (ms)", ylabel="Error of the final position (m)")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    Path("results").mkdir(exist_ok=True)
    figure.savefig("results/integrators.png", dpi=110)


if __name__ == "__main__":
    main()
