"""What the commands print."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.console import Console, RenderableType
from rich.text import Text

from vmsim.cli.spinner import spinner
from vmsim.errors import InputError, SimulationError


@contextlib.contextmanager
def naming(file: Path | str | None) -> Iterator[None]:
    """Name the file in errors that reading it did not find."""
    prefix = "" if file is None else f"{file}: "
    try:
        yield
    except InputError as error:
        raise error.within(prefix) from None
    except SimulationError as error:
        raise SimulationError(f"{prefix}{error}") from None


@contextlib.contextmanager
def working_on(file: Path | None) -> Iterator[None]:
    with naming(file), spinner("Preparing"):
        yield


def report(parts: Iterable[RenderableType], folder: Path | None = None) -> None:
    console = Console(highlight=False)
    for part in parts:
        console.print(part)
    if folder is not None:
        console.print(Text(f"\nResults are in {folder}"), soft_wrap=True)
