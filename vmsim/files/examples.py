"""The examples that come with vmsim, and copies of them to start from."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from vmsim.errors import InputError, Problem, VmsimError, suggest
from vmsim.files.atomic import staged
from vmsim.files.text import locate

SCHEMA_FILE = "vmsim.schema.json"
_PACKAGE = Path(__file__).parents[1]


class Example(NamedTuple):
    path: Path

    @property
    def is_script(self) -> bool:
        return self.path.suffix == ".py"

    @property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @property
    def summary(self) -> str:
        """The first sentence of its opening comment or docstring."""
        return self.text.partition("\n")[0].strip('#" ').partition(". ")[0].removesuffix(".")

    def companions(self) -> list[Path]:
        """The files that it names."""
        named = (self.path.parent / name for name in re.findall(r'= "(\w+\.\w+)"', self.text))
        return [] if self.is_script else [path for path in named if path.is_file()]


def examples() -> dict[str, Example]:
    """Scenario files; then the scripts that have none, since they need code of their own."""
    folders = [_PACKAGE / "examples"]
    if (_PACKAGE.parent / "pyproject.toml").is_file():  # A checkout keeps its scripts on top.
        folders.append(_PACKAGE.parent / "examples")
    found: dict[str, Example] = {}
    for pattern in ("*.toml", "[!_]*.py"):
        for path in (path for folder in folders for path in sorted(folder.glob(pattern))):
            found.setdefault(path.stem, Example(path))
    return found


def copy_example(name: str, file: Path | None = None) -> list[Path]:
    """Write it and the files that it needs, and return those that were not there, itself first."""
    known = examples()
    if (example := known.get(Path(name).stem.lower().replace("-", "_"))) is None:
        raise InputError(Problem(f'"{name}"', f"is no example. {suggest(name, known, 'Examples')}"))
    file = locate(file or example.path.name)
    if file.is_dir():
        file /= example.path.name
    if example.is_script and file.suffix == ".toml":
        raise VmsimError(
            f'"{name}" has code of its own, and so is a script. Name it {file.stem}.py.'
        )
    file = file if file.suffix else file.with_suffix(example.path.suffix)
    opening = "" if example.is_script else f"#:schema ./{SCHEMA_FILE}\n"
    contents = {file: (opening + example.text).encode()}
    for source in example.companions():
        if (target := file.parent / source.name) == file:
            raise VmsimError(f"{file} is the name of a file that it needs. Choose another.")
        if not target.is_file() or target.read_bytes() != source.read_bytes():
            contents[target] = source.read_bytes()
    if taken := next(filter(os.path.lexists, contents), None):
        other = "name" if taken == file else "folder"
        raise VmsimError(f"{taken} exists already. Choose another {other}, or remove it first.")
    if not example.is_script and not os.path.lexists(schema := file.parent / SCHEMA_FILE):
        from vmsim.files.schema import schema_text  # It loads JAX, which a list does not need.

        contents.setdefault(schema, schema_text().encode())
    with staged(file.parent) as scratch:
        for path, data in contents.items():
            (scratch / path.name).write_bytes(data)
    return list(contents)
