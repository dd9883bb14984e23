"""What the command `check` prints."""

from collections.abc import Iterator, Mapping

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from vmsim.environment.gravity import constant
from vmsim.report.tables import table
from vmsim.scenario.parts import vehicles_of
from vmsim.scenario.scenario import Scenario
from vmsim.studies.inspection import MassProperties, Oscillations
from vmsim.studies.linear.modes import fractions

_MOST_MODES = 20


def describe_masses(masses: Mapping[str, MassProperties]) -> Iterator[RenderableType]:
    for name, (mass, center, inertia) in masses.items():
        size = np.sqrt(np.trace(inertia) / mass) if mass else 0.0
        first, *others = _cells(inertia, np.trace(inertia))
        rows = [
            ["Mass (kg)", f"{mass:.6g}", "", ""],
            ["Center of mass (m)", *_cells(center, size)],
            ["Inertia about it (kg m^2)", *first],
            *(["", *row] for row in others),
            ["Principal moments (kg m^2)", *_cells(np.linalg.eigvalsh(inertia), np.trace(inertia))],
        ]
        whose = "The vehicle" if name == "hub" else name
        yield Text(f"\n{whose} at the start, in its hub's frame")
        yield table(rows)


def describe_orbits(scenario: Scenario) -> Iterator[RenderableType]:
    """In the units that people think in, so that a bare number meant in those stands out."""
    for name, vehicle in vehicles_of(scenario).items():
        if (orbit := vehicle.orbit) is None:
            continue
        periapsis, radius = orbit.periapsis(scenario.gravity), constant(scenario.gravity, "radius")
        rows = [
            ["Periapsis radius (km)", f"{periapsis / 1e3:.6g}"]
            if radius is None
            else ["Periapsis altitude (km)", f"{(periapsis - radius) / 1e3:.6g}"],
            ["Eccentricity", f"{orbit.eccentricity:.6g}"],
            ["Inclination (deg)", f"{np.degrees(orbit.inclination):.6g}"],
        ]
        yield Text("\nThe orbit" if name == "hub" else f"\nThe orbit of {name}")
        yield table(rows)


def describe_frequencies(found: Oscillations) -> Iterator[RenderableType]:
    rows = [
        [
            f"{m.frequency:.5g}",
            f"{m.frequency / (2 * np.pi):.5g}",
            _damping(m.damping),
            fractions(m),
        ]
        for m in found.modes[:_MOST_MODES]
    ]
    if rows:
        yield Text(f"\nNatural frequencies at t = {found.time:g} s")
        yield table(rows, "rad/s", "Hz", "Damping", "What moves")
    elif found.time is not None:
        yield Text(f"\nNothing oscillates at t = {found.time:g} s. Choose another with --time.")
    if (rest := len(found.modes) - _MOST_MODES) > 0:
        yield Text(f"There are {rest} more, up to {found.modes[-1].frequency:.5g} rad/s.")
    yield from map(Text, found.notes)


def _damping(ratio: float) -> str:
    return f"{round(ratio, 5) + 0.0:.3g}"


def _cells(values: np.ndarray, size: float) -> list:
    """What is only rounding beside `size` shows as zero."""
    return np.char.mod("%.6g", np.where(np.abs(values) > 1e-12 * size, values, 0.0)).tolist()
