"""A scenario's contact: whether it fits the solvers, and its place in their groups."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import diffrax
import jax.numpy as jnp

from vmsim.contact.building import contact_member
from vmsim.contact.group import ContactGroup
from vmsim.contact.layout import lay_out
from vmsim.contact.materials import Contact
from vmsim.contact.member import Stepping
from vmsim.contact.pairing import limited_joints, meetings, pair_problems
from vmsim.contact.soft import ADAPTIVE_FREQUENCY, RESOLVED
from vmsim.coupling.group import Group
from vmsim.coupling.sampler import Sampler
from vmsim.errors import InputError, Problem
from vmsim.simulation.craft import crafts_of
from vmsim.simulation.links import teams_of
from vmsim.simulation.semi_implicit import SemiImplicitEuler
from vmsim.simulation.solving import Solving

# As a share of the duration. The integrator places a switch with steps a tenth as long.
_INSTANT = 1e-9


def contact_problems(scenario: Any) -> Iterator[Problem]:
    crafts, contact = crafts_of(scenario), _settings(scenario)
    found = meetings(crafts, scenario.ground, contact)
    yield from pair_problems(found, contact)
    if not (sites := [meeting.first for meeting in found] + limited_joints(crafts)):
        return
    teams = {name: team for team in teams_of(scenario) for name in team.names}
    for meeting in found:
        if meeting.second and teams[meeting.first.vehicle] is not teams[meeting.second.vehicle]:
            reason = (
                f"can touch {meeting.other()}, but their vehicles have different solvers. Link "
                "them, or give their materials a pair with ignore = true."
            )
            yield Problem(meeting.first.place(), reason)
            return
    runs = {teams[site.vehicle].place: teams[site.vehicle].run for site in sites}
    for place, run in runs.items() if contact.model == "rigid" else ():
        if not isinstance(run.chosen_solver(), SemiImplicitEuler):
            reason = (
                'cannot take the impulses of contact.model = "rigid". Use "semi_implicit_euler" '
                'with a step, or the model "soft".'
            )
            yield Problem(f"{place}.solver", reason, run.solver_or_default())


def refuse_rigid(scenario: Any, what: str) -> None:
    """For a tool that works on the equations of motion, which impulses are no part of."""
    crafts, contact = crafts_of(scenario), _settings(scenario)
    if contact.model == "rigid" and (
        meetings(crafts, scenario.ground, contact) or limited_joints(crafts)
    ):
        reason = f'acts by impulses, which {what} cannot follow. Set it to "soft" for that.'
        raise InputError(Problem("contact.model", reason, contact.model))


def with_contact(
    scenario: Any, whole: Group, groups: Sequence[Group], teams: Sequence[Solving]
) -> tuple[Group, tuple[Group, ...]]:
    """Each group that has anything to touch gains a member for that, and so does the whole."""
    contact, added, changed = _settings(scenario), [], list(groups)
    for index, (group, team) in enumerate(zip(groups, teams, strict=True)):
        crafts = {name: c for name, c in crafts_of(scenario).items() if name in team.names}
        found, joints = meetings(crafts, scenario.ground, contact), limited_joints(crafts)
        if not found and not joints:
            continue
        layout, step = lay_out(crafts, found, joints), team.longest_step
        is_implicit = isinstance(team.solver, diffrax.AbstractImplicitSolver)
        instant = jnp.minimum(_INSTANT * team.duration, jnp.inf if step is None else 1e-3 * step)
        member = contact_member(
            f"{layout.vehicles[0]}.contact" if added else "contact",
            layout,
            crafts,
            [member for member in group.members if member.name in layout.vehicles],
            (scenario.ground, contact),
            Stepping(team.place, None if is_implicit else step, instant, contact.iterations),
            ADAPTIVE_FREQUENCY if step is None else RESOLVED / step,
        )
        added.append(member)
        changed[index] = _joined_by(group, [member])
    return _joined_by(whole, added) if added else whole, tuple(changed)


def _joined_by(group: Group, members: Sequence[Any]) -> ContactGroup:
    """They go before the controllers, whose ticks must end the group's schedule."""
    place = sum(not isinstance(member, Sampler) for member in group.members)
    values: dict[str, Any] = {
        field.name: getattr(group, field.name) for field in dataclasses.fields(Group)
    }
    values["members"] = (*group.members[:place], *members, *group.members[place:])
    return ContactGroup(**values)


def _settings(scenario: Any) -> Contact:
    return _DEFAULT if scenario.contact is None else scenario.contact


_DEFAULT = Contact()
