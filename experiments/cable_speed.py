"""A released cable in vmsim and Exudyn, on one core and at equal accuracy.

Libraries are imported late, once the process has been pinned to its core.
"""

from pathlib import Path
from typing import Any

from timing import Prepare, interleaved

CASE = Path(__file__).parents[1] / "tests" / "cases" / "cable_release"
TOLERANCE = 5e-3


def fixed(scenario: Any, step: float) -> Any:
    return scenario.set({"run.rtol": None, "run.atol": None, "run.step": step})


def tip(scenario: Any) -> Prepare:
    import numpy as np

    import vmsim as vm

    return lambda: lambda: np.asarray(vm.simulate(scenario)["cable.tip"])[:, :2]


def released_cable() -> None:
    """Each side takes the longest step, of those that divide a sample, that meets the tolerance."""
    import numpy as np
    from exudyn_peer import ExudynRun

    import vmsim as vm

    scenario, runs = vm.load(CASE.with_suffix(".toml")), 64
    truth = np.loadtxt(CASE.with_suffix(".csv"), delimiter=",", skiprows=1)[:, 1:3]
    steps = [scenario.run.sample / count for count in range(1, 11)]

    def error(tips: Any) -> float:
        return float(np.abs(tips - truth).max())

    theirs, rule = next(
        (step, rule)
        for step in steps
        for rule in (2, 1, 0)  # Its cheapest quadrature first.
        if error(ExudynRun(scenario, step, rule).run()) < TOLERANCE
    )
    compiles = {}
    for step in steps:
        try:
            compiles[step], _, tips = interleaved({"": tip(ours := fixed(scenario, step))}, 1)[""]
        except vm.SimulationError:
            continue
        if error(tips) < TOLERANCE:
            break
    stiffnesses = {"cable.bending_stiffness": np.linspace(0.9, 1.1, runs)}
    times = interleaved(
        {
            "Exudyn": lambda: ExudynRun(scenario, theirs, rule).run,
            "vmsim": tip(ours),
            "sweep": lambda: lambda: vm.sweep(ours, stiffnesses, "cable.tip", progress=False),
        },
        rounds=5,
    )
    peer, own, sweep = (median for _, median, _ in times.values())
    print(
        f"Exudyn: {peer * 1e3:.0f} ms at {theirs:.3g} s, off by {error(times['Exudyn'][2]):.1e} m."
    )
    print(
        f"vmsim: {own * 1e3:.0f} ms at {step:.3g} s, off by {error(tips):.1e} m: {peer / own:.2f} "
        f"times as fast; compile {compiles[step]:.0f} s."
    )
    print(
        f"A sweep of {runs} runs: {peer / sweep * runs:.2f} times as fast per run; "
        f"compile {times['sweep'][0] - sweep:.0f} s."
    )


def cable_growth() -> None:
    import vmsim as vm

    scenario = fixed(vm.load(CASE.with_suffix(".toml")), 0.005).set({"run.duration": 0.5})
    sides = {str(n): tip(scenario.set({"cable.elements": n})) for n in (10, 100)}
    few, many = interleaved(sides, rounds=5).values()
    print(
        f"100 elements against 10: {many[1] / few[1]:.1f} times the run time, and "
        f"{(many[0] - many[1]) / (few[0] - few[1]):.2f} times the compile time."
    )
