"""The parameters that a study varies, and whether the values that it gives them are physical."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.maths.tracing import is_traced
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.specs import Number, Setting
from vmsim.simulation.paths import resolve
from vmsim.simulation.scenario import Scenario, parts_of
from vmsim.simulation.simulate import check_ready
from vmsim.studies.dispersions import Target


def check_plain(scenario: Scenario) -> None:
    check_ready(scenario)
    if is_traced(scenario):
        reason = "is traced, but a study takes plain numbers. Transform vmsim.simulate instead."
        raise InputError(Problem("scenario", reason))


def find_targets(scenario: Scenario, paths: Iterable[str]) -> dict[str, Target]:
    parts, targets, taken = parts_of(scenario), {}, {}
    for path in paths:
        part, field, entry = resolve(parts, path)
        spec, whole = parts[part].specs()[field], getattr(parts[part], field)
        if not isinstance(spec, Number) or isinstance(spec, Setting):
            reason = "is part of the structure, so one study cannot vary it. Loop over its values."
            raise InputError(Problem(path, reason))
        if whole is None:
            reason = "is left out in this scenario. Give it a value there first."
            raise InputError(Problem(path, reason))
        for index in np.ravel(np.arange(np.size(whole)).reshape(np.shape(whole))[entry or ()]):
            if (other := taken.setdefault((part, field, index), len(targets))) != len(targets):
                reason = f"sets what {list(targets)[other]} sets too. Keep one of them."
                raise InputError(Problem(path, reason))
        kind = spec if entry is None else Number(unit=spec.unit)
        targets[path] = Target(path, np.asarray(scenario.get(path)), kind)
    if not targets:
        raise InputError(Problem("The study", 'has no parameter. Name one, such as "hub.mass".'))
    return targets


def check_runs(scenario: Scenario, inputs: Mapping[str, np.ndarray], drawn: Iterable[str]) -> None:
    """Refuse, before any run, values that the scenario itself would refuse."""
    parts, groups = parts_of(scenario), {}
    for path in inputs:
        groups.setdefault(resolve(parts, path).part, []).append(path)
    for name, paths in groups.items():
        table = np.concatenate([inputs[path].reshape(len(inputs[path]), -1) for path in paths], 1)
        if _has_only_ranges(parts[name], name, [resolve(parts, path).field for path in paths]):
            suspects = np.unique([table.argmin(0), table.argmax(0)])
        else:
            suspects = np.sort(np.unique(table, axis=0, return_index=True)[1])
        for run in suspects:
            try:
                scenario.set({path: inputs[path][run] for path in paths})
            except InputError as error:
                remedy = "Narrow its dispersion, or truncate it with low and high. "
                note = f"{remedy if set(paths) & set(drawn) else ''}No run has been started."
                raise InputError(
                    *error.within(f"In run {run}, ").problems, Problem("", note)
                ) from None


def _has_only_ranges(part: Any, name: str, fields: list[str]) -> bool:
    """Whether the extreme values stand for all."""
    plain = all(type(part.specs()[field]) is Number for field in fields)
    alone = type(part).problems is AbstractComponent.problems
    return plain and alone and name not in ("initial", "gravity")
