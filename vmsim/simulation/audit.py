"""Whether a run's energy, power and momentum add up."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.compiling.wrappers import compiled
from vmsim.coupling.vehicle_member import MAIN
from vmsim.dynamics.balance import MASS_CHANGE, Amounts, radius_of_gyration
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.errors import InputError, Problem, suggest
from vmsim.simulation.assembly import assemble
from vmsim.simulation.bookkeeper import Bookkeeper, Entry
from vmsim.simulation.contacts import refuse_rigid
from vmsim.simulation.craft import crafts_of
from vmsim.simulation.failures import Verdict, judge, raise_if_failed
from vmsim.simulation.grid import Grid
from vmsim.simulation.scenario import Scenario
from vmsim.simulation.setup import Setup, grid_of, set_up
from vmsim.simulation.simulate import check_ready, run_over
from vmsim.views import View, Viewable

# A rigid vehicle pushed through its center holds only rounding noise about that center. Energy
# below this share of what the push has given it is taken to be that noise.
_NOISE = 1e-12


@dataclass(frozen=True)
class Ledger:
    """One conserved quantity over time. Sources are effectors' names, "gravity", "ground",
    "system.mass_change" and "system.switches"."""

    value: np.ndarray
    rate: np.ndarray
    """The derivative of `value` along the equations of motion."""
    supplied: dict[str, np.ndarray]
    """What each source has added since the start: work, impulse or angular impulse."""
    flows: dict[str, np.ndarray]
    """What each source adds per second: power, force or torque."""

    @property
    def residual(self) -> np.ndarray:
        """The change that no source explains."""
        unexplained = self.value - sum(self.supplied.values())
        return unexplained - unexplained[0]

    @property
    def rate_residual(self) -> np.ndarray:
        """The rate that no source explains. It does not depend on the solver's accuracy."""
        return self.rate - sum(self.flows.values())


@dataclass(frozen=True, repr=False)
class Audit(Viewable):
    """The books of a run. Energy is kinetic plus that in springs; gravity counts as a source.

    For a free hub, energy and angular momentum are taken about the system's center of mass. For
    a fixed one they are taken about the hub's origin. Vectors are in inertial axes.
    """

    time: np.ndarray
    energy: Ledger
    momentum: Ledger
    angular_momentum: Ledger
    errors: dict[str, float]
    """The largest residuals, relative to the size of what each balances.

    "energy", "momentum" and "angular_momentum" include the solver's error. "power", "force" and
    "torque" are at rounding unless the model is inconsistent.
    """

    @property
    def error(self) -> float:
        """The largest of `errors`."""
        return max(self.errors.values())

    def _view(self) -> View:
        rows = [[name, f"{error:.1e}"] for name, error in self.errors.items()]
        return View("Audit", ("Balance", "Relative error"), rows)


def audit(scenario: Scenario, *, vehicle: str = MAIN) -> Audit:
    """Run a scenario and set a vehicle's energy and momentum against what each source supplies.

    `vehicle` names one of its objects, in place of its own.
    """
    check_ready(scenario)
    refuse_rigid(scenario, "the audit")
    if vehicle not in (names := list(crafts_of(scenario))):
        reason = f"names no vehicle. {suggest(vehicle, names, 'Vehicles here')}"
        raise InputError(Problem("vehicle", reason, vehicle))
    books = run_over(_keep_books, set_up(scenario), grid_of(scenario), vehicle)
    entries, (mass, radius), verdict = jax.device_get(books)
    raise_if_failed(verdict)
    ledgers = [
        Ledger(*jax.tree.map(lambda a, i=i: a[i], tuple(entries), is_leaf=_is_amounts))
        for i in range(3)
    ]
    errors = _errors(ledgers, mass, radius, scenario.run.duration)
    return Audit(scenario.run.times(), *ledgers, errors=errors)


@compiled
def _keep_books(setup: Setup, grid: Grid, name: str) -> tuple[Entry, tuple[Array, Array], Verdict]:
    assembly = assemble(setup, {name: Bookkeeper})
    histories = assembly.integrate(grid, assembly.start())
    team = next(index for index, team in enumerate(assembly.teams) if name in team.names)
    group, history = assembly.groups[team], histories[team]
    row = [member.name for member in group.members].index(name)

    def entry(*instant: Any) -> Entry:
        return group.each(lambda m, *own: m.entry(*own) if m.name == name else None, *instant)[row]

    times = history.times.clip(max=group.stop_times(history.end.held).min(initial=jnp.inf))
    entries = jax.lax.map(lambda at: entry(*at), (times, history.state, history.held))
    keeper: Any = group.members[row]
    start = take_snapshot(keeper.model, jnp.zeros(()), *keeper.model.start())
    verdict = judge(assembly, histories, {("The audit",): entries})
    return entries, (start.mass(), radius_of_gyration(start)), verdict


def _errors(ledgers: list[Ledger], mass: float, radius: float, duration: float) -> dict[str, float]:
    sizes = [_largest(ledger.value, *ledger.supplied.values()) for ledger in ledgers]
    pushes = (v for name, v in ledgers[1].supplied.items() if name not in ("gravity", MASS_CHANGE))
    energy = max(sizes[0], _NOISE * _ratio(_largest(*pushes) ** 2, 2 * mass))
    # Momenta that cancel are measured against what the same energy would give if they did not.
    momentum = np.sqrt(2 * mass * energy)
    sizes = [energy, max(sizes[1], momentum), max(sizes[2], momentum * radius)]
    errors = {}
    for name, rate_name, ledger, size in zip(
        Amounts._fields, ("power", "force", "torque"), ledgers, sizes, strict=True
    ):
        errors[name] = _ratio(_largest(ledger.residual), size)
        rate_size = _largest(size / duration, ledger.rate, *ledger.flows.values())
        errors[rate_name] = _ratio(_largest(ledger.rate_residual), rate_size)
    return errors


def _largest(*arrays: Any) -> float:
    return max((float(np.abs(array).max()) for array in arrays), default=0.0)


def _ratio(a: float, b: float) -> float:
    return float(a / b) if b else 0.0


def _is_amounts(node: Any) -> bool:
    return isinstance(node, Amounts)
