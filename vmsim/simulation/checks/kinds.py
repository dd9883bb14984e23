"""Whether each of a scenario's arguments is of the right class."""

from collections.abc import Iterator
from typing import Any

from vmsim.contact.ground import Ground
from vmsim.contact.materials import Contact
from vmsim.coupling.controller import AbstractController
from vmsim.coupling.object import AbstractObject
from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.environment.orbit import Orbit
from vmsim.errors import Problem
from vmsim.fluids.air import Air
from vmsim.fluids.home import Home
from vmsim.fluids.water import Water
from vmsim.simulation.craft import Vehicle
from vmsim.simulation.noise import Noise
from vmsim.simulation.run import Run


def type_problems(scenario: Any) -> Iterator[Problem]:
    yield from _wrong_types(
        ("run", scenario.run, Run, "a vmsim.Run"),
        ("gravity", scenario.gravity, AbstractGravity | None, "a gravity field, or None"),
        ("noise", scenario.noise, Noise | None, "a vmsim.Noise, or None"),
        ("water", scenario.water, Water | None, "a vmsim.Water, or None"),
        ("air", scenario.air, Air | None, "a vmsim.Air, or None"),
        ("home", scenario.home, Home | None, "a vmsim.Home, or None"),
        ("ground", scenario.ground, Ground | None, "a vmsim.Ground, or None"),
        ("contact", scenario.contact, Contact | None, "a vmsim.Contact, or None"),
        *(
            (f"controllers.{name}", part, AbstractController, "a controller")
            for name, part in scenario.controllers.items()
        ),
        *(
            (f"objects.{name}", part, AbstractObject | Vehicle, "a dynamic object")
            for name, part in scenario.objects.items()
        ),
    )
    needs_hub = scenario.effectors or scenario.initial is not None or scenario.orbit is not None
    if scenario.hub is None and (needs_hub or not scenario.objects):
        yield Problem("hub", "is missing. Give a vmsim.Hub with its mass and inertia.")


def craft_type_problems(craft: Any) -> Iterator[Problem]:
    return _wrong_types(
        ("hub", craft.hub, Hub, "a vmsim.Hub"),
        ("initial", craft.initial, Initial, "a vmsim.Initial"),
        ("orbit", craft.orbit, Orbit | None, "a vmsim.Orbit, or None"),
        *(
            (f"effectors.{n}", e, AbstractEffector, "an effector")
            for n, e in craft.effectors.items()
        ),
    )


def _wrong_types(*expected: tuple[str, Any, Any, str]) -> Iterator[Problem]:
    for place, part, kind, wanted in expected:
        if not isinstance(part, kind):
            yield Problem(place, f"is a {type(part).__name__}. Give {wanted}.")
