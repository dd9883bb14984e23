"""What the commands print."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.console import Console, RenderableType
from rich.text import Text

from vmsim.errors import InputError, SimulationError


@contextlib.contextmanager
def naming(file: Path | None) -> Iterator[None]:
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
    console = Console(stderr=True, quiet=not sys.stderr.isatty())
    with naming(file), console.status("Compiling and running"):
        yield


def report(parts: Iterable[RenderableType], folder: Path | None = None) -> None:
    console = Console(highlight=False)
    for part in parts:
        console.print(part)
    if folder is not None:
        console.print(Text(f"\nResults are in {folder}"), soft_wrap=True)
