"""What effectors, objects and controllers ask of each other, and of their solvers."""

import re
from collections.abc import Iterator
from typing import Any

import diffrax
import numpy as np

from vmsim import limits
from vmsim.coupling.blame import read_problems
from vmsim.coupling.object import AbstractObject
from vmsim.coupling.object_member import state_problems
from vmsim.coupling.vehicle_member import place_in
from vmsim.dynamics.effector import overrides
from vmsim.dynamics.ports import find_input, inputs_of
from vmsim.errors import Problem
from vmsim.maths.tracing import is_traced
from vmsim.simulation.craft import crafts_of
from vmsim.simulation.links import exchange_period, teams_of
from vmsim.simulation.parts import parts_of
from vmsim.simulation.run import Run


def effector_problems(craft: Any) -> Iterator[Problem]:
    if is_traced(craft.effectors) or np.ndim(craft.hub.mass):
        return
    for name, effector in craft.effectors.items():
        for problem in effector.problems_among(name, craft.effectors):
            yield problem._replace(place=f"effectors.{name}.{problem.place}")


def member_problems(scenario: Any) -> Iterator[Problem]:
    parts = parts_of(scenario) if scenario.controllers or scenario.objects else {}
    for name, part in scenario.objects.items():
        if isinstance(part, AbstractObject):
            for problem in (
                *part.problems_among(parts),
                *state_problems(part),
                *read_problems(part),
            ):
                yield problem._replace(place=f"objects.{name}.{problem.place}")
    inputs = {p: i for name, part in parts.items() for p, i in inputs_of(name, part).items()}
    for name, controller in scenario.controllers.items():
        problems = [*controller.problems_among(parts), *read_problems(controller)]
        problems += [
            Problem("memory", f'has the name "{key}". Use letters, digits and underscores.')
            for key in controller.initial_memory()
            if not re.fullmatch(r"\w+", key)
        ]
        yield from (p._replace(place=f"controllers.{name}.{p.place}") for p in problems)
        for path in () if problems else controller.drives(parts):
            find_input(f"controllers.{name}", path, inputs)


def team_problems(scenario: Any) -> Iterator[Problem]:
    if not scenario.objects:
        return
    teams = teams_of(scenario)
    for names, run, place in teams:
        noisy = [name for name in names if getattr(scenario.objects.get(name), "noisy", False)]
        if noisy and (fault := _unfit_for_noise(run)):
            remedy = f'Give {place}.step, with solver = "rk4" or "rk2".'
            reason = f"{fault}, so it cannot integrate the noise of objects.{noisy[0]}. {remedy}"
            yield Problem(f"{place}.solver", reason, run.solver_or_default())
    if (period := exchange_period(teams)) is None:
        return
    if scenario.run.duration / period > limits.SAMPLES:
        reason = f"makes more than {limits.SAMPLES:,} ticks. Lengthen it, or link the objects."
        yield Problem("run.exchange", reason, period)
    for owner, craft in crafts_of(scenario).items():
        for name in (name for name, e in craft.effectors.items() if overrides(e, "margin")):
            reason = (
                f'is a stop, but "{teams[1].names[0]}" has a solver of its own and could not stop '
                "at the same instant. Link everything, or remove the stop."
            )
            yield Problem(place_in(owner, f"effectors.{name}"), reason)


def _unfit_for_noise(run: Run) -> str:
    solver = run.chosen_solver()
    if run.step is None:
        return "has adaptive steps"
    if isinstance(solver, diffrax.AbstractStratonovichSolver):
        return ""
    if isinstance(solver, diffrax.AbstractItoSolver):
        return "tends to Ito's solution and not Stratonovich's"
    return "is for smooth equations"
