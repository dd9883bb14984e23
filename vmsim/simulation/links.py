"""Which of a scenario's objects share a solver."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from vmsim.coupling.object import AbstractIntegrated
from vmsim.coupling.vehicle_member import MAIN
from vmsim.errors import InputError, Problem, show
from vmsim.simulation.craft import crafts_of
from vmsim.simulation.run import Run

_SETTINGS = tuple(AbstractIntegrated.specs())


class Team(NamedTuple):
    """The vehicles and objects of one group."""

    names: tuple[str, ...]
    run: Run
    place: str
    """The table that its solver's settings come from."""


def teams_of(scenario: Any) -> list[Team]:
    """The run's own comes first. It has the hub, and whatever has neither a link nor a solver."""
    objects, links = scenario.objects, scenario.links
    linked = {name for names in links.values() for name in names}
    alone = [name for name in objects if name not in linked]
    shared = [name for name in alone if not objects[name].integrator()]
    teams = [_team(scenario, f"links.{link}", names) for link, names in links.items()]
    teams += [_team(scenario, "", (name,)) for name in alone if name not in shared]
    if scenario.hub is not None:
        shared = [*next((team.names for team in teams if MAIN in team.names), [MAIN]), *shared]
    others = [team for team in teams if MAIN not in team.names]
    teams = [Team(tuple(shared), scenario.run, "run"), *others] if shared else others
    return [team._replace(run=_suited(scenario, team.run, team.names)) for team in teams]


def exchange_period(teams: Sequence[Team]) -> float | None:
    """Between the ticks at which they trade signals; None if there is one team."""
    if len(teams) == 1:
        return None
    run, steps = teams[0].run, [team.run.step for team in teams if team.run.step is not None]
    return run.exchange or max(steps, default=run.interval())


def _team(scenario: Any, link: str, names: tuple[str, ...]) -> Team:
    run, settings, places = scenario.run, {}, {}
    for name in sorted(names, key=lambda name: name != MAIN):
        place = "run" if name == MAIN else f"objects.{name}"
        if name == MAIN:
            solver = _suited(scenario, run, names).solver_or_default()
            own = {key: getattr(run, key) for key in _SETTINGS} | {"solver": solver}
        else:
            own = _read(scenario.objects[name].integrator(), place)
        for key, value in own.items():
            if settings.setdefault(key, value) != value:
                first = "is left out" if settings[key] is None else f"= {show(settings[key])}"
                reason = (
                    f"joins two solvers: {places[key]}.{key} {first}, but {place}.{key} = "
                    f"{show(value)}. Linked objects share one, so remove one or make them agree."
                )
                raise InputError(Problem(link, reason))
            places.setdefault(key, place)
    if not settings or MAIN in names:
        return Team(names, run, "run")
    place = next(iter(places.values()))
    return Team(
        names, Run.build(run.field_values() | dict.fromkeys(_SETTINGS) | settings, place), place
    )


def _suited(scenario: Any, run: Run, names: tuple[str, ...]) -> Run:
    """The settings, with the implicit solver if none is named and one of these is stiff."""
    crafts = (craft for name, craft in crafts_of(scenario).items() if name in names)
    stiff = any(e.is_stiff for craft in crafts for e in craft.effectors.values())
    noisy = any(getattr(scenario.objects.get(name), "noisy", False) for name in names)
    return (
        run.replace_unchecked(solver="implicit") if stiff and not noisy and not run.solver else run
    )


def _read(settings: dict[str, Any], place: str) -> dict[str, Any]:
    try:
        return Run.read_fields(settings)
    except InputError as error:
        raise error.within(f"{place}.") from None
