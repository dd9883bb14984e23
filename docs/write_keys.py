"""Write keys.md from the fields' declarations."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from vmsim import BurnSizing, Controller, MaterialPair
from vmsim.errors import show
from vmsim.files.types import CONTROLLER_TYPES, EFFECTOR_TYPES, GRAVITY_TYPES, OBJECT_TYPES, TABLES
from vmsim.parameters.specs import Number, Spec
from vmsim.parameters.words import Choice

PAGE = Path(__file__).with_name("keys.md")
INTRODUCTION = """# Keys

Every table of a [scenario file](scenarios.md), and the Python class with the same keys. An input
can be commanded by a controller, an object or another effector. `write_keys.py` writes this page.
"""


def page() -> str:
    sections = {f"`[{name}]`": kind for name, kind in TABLES.items()}
    sections["`[contact.pairs.NAME]`"] = MaterialPair
    sections |= {f'`[gravity]` with `type = "{n}"`': kind for n, kind in GRAVITY_TYPES.items()}
    sections |= {f'Effector with `type = "{n}"`': kind for n, kind in EFFECTOR_TYPES.items()}
    sections |= {f'Controller with `type = "{n}"`': kind for n, kind in CONTROLLER_TYPES.items()}
    sections["A controller from a function, in Python alone"] = Controller
    sections |= {f'Object with `type = "{n}"`': kind for n, kind in OBJECT_TYPES.items()}
    sections["The reference burn's sizing"] = BurnSizing
    return "\n".join([INTRODUCTION, *(section(*pair) for pair in sections.items())])


def section(title: str, kind: Any) -> str:
    lines = [f"## {title}", "", f"`vm.{kind.__name__}`. {kind.__doc__.splitlines()[0]}", ""]
    lines += ["| Key | Unit | Default | Meaning |", "|---|---|---|---|"]
    for key, spec in kind.specs().items():
        default = kind.defaults().get(key, ...)
        if isinstance(default, float | tuple):
            default = np.round(default, 4)
        shown = "required" if default is ... else "" if default is None else f"`{show(default)}`"
        lines.append(f"| `{key}` | {spec.unit} | {shown} | {'. '.join(notes(spec))} |")
    return "\n".join(lines) + "\n"


def notes(spec: Spec) -> list[str]:
    parts = [spec.meaning]
    if isinstance(spec, Choice):
        parts.append("One of " + ", ".join(f"`{option}`" for option in spec.options))
    if isinstance(spec, Number):
        limits = {"Above": spec.above, "At least": spec.at_least, "At most": spec.at_most}
        parts += [f"{word} {limit:g}" for word, limit in limits.items() if math.isfinite(limit)]
        parts += ["An input"] * spec.input
    return parts


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
