"""The order of the checks. Each stage reports all that it finds."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from vmsim.coupling.vehicle_member import place_in
from vmsim.errors import MOST_PROBLEMS, InputError, Problem
from vmsim.fluids.checks import immersion_problems, surrounding_problems
from vmsim.simulation.checks.kinds import craft_type_problems, type_problems
from vmsim.simulation.checks.members import effector_problems, member_problems, team_problems
from vmsim.simulation.checks.names import link_problems, mount_problems, name_problems
from vmsim.simulation.checks.sizes import size_problems
from vmsim.simulation.checks.start import settling_problems, start_problems
from vmsim.simulation.contacts import contact_problems
from vmsim.simulation.craft import crafts_of


def check(scenario: Any) -> None:
    """Raise the problems of the first stage that has any. Each relies on those before it."""
    _refuse(type_problems(scenario))
    _refuse(_of_crafts(scenario, craft_type_problems))
    _refuse(size_problems(scenario))
    problems = _gathered(
        starting_problems(scenario),
        naming_problems(scenario),
        _of_crafts(scenario, settling_problems),
        _of_crafts(scenario, effector_problems, mounted=True),
        _of_crafts(scenario, lambda craft: immersion_problems(craft, scenario), mounted=True),
        member_problems(scenario),
    )
    if not any(link_problems(scenario)):
        problems += _gathered(team_problems(scenario), contact_problems(scenario))
    _refuse(problems)


def naming_problems(scenario: Any) -> Iterator[Problem]:
    """Those of names and of what they refer to. They need no number to be sound."""
    yield from _of_crafts(scenario, mount_problems)
    yield from name_problems(scenario)
    yield from link_problems(scenario)


def starting_problems(scenario: Any) -> Iterator[Problem]:
    """Those of the surroundings and of the hubs' states. They need no effector to be sound."""
    yield from surrounding_problems(scenario)
    yield from _of_crafts(scenario, lambda craft: start_problems(craft, scenario.gravity))


def _of_crafts(
    scenario: Any, stage: Callable[[Any], Iterable[Problem]], mounted: bool = False
) -> Iterator[Problem]:
    """With `mounted`, only of those whose parents and tanks are all there."""
    for owner, craft in crafts_of(scenario).items():
        if not (mounted and any(mount_problems(craft))):
            yield from (p._replace(place=place_in(owner, p.place)) for p in _gathered(stage(craft)))


def _gathered(*stages: Iterable[Problem]) -> list[Problem]:
    problems = []
    for stage in stages:
        try:
            problems.extend(itertools.islice(stage, MOST_PROBLEMS + 1))
        except InputError as error:
            problems += error.problems
    return problems


def _refuse(found: Iterable[Problem]) -> None:
    if problems := {str(problem): problem for problem in found}:
        raise InputError(*problems.values())
