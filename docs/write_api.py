"""Write api.md from the public names' signatures and docstrings.

It reads the source and imports nothing, so the page is the same under any Python and JAX.
"""

import ast
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
PACKAGE = PAGE.parents[1] / "vmsim"
INTRODUCTION = """# Python API

Every public name, after `import vmsim as vm`. All else in the package may change. The tables of a
scenario are classes that take their [keys](keys.md) as keyword arguments. `write_api.py` writes
this page.
"""
# A name goes in the first section that has its package.
SECTIONS = {
    "Scenarios and runs": ("scenario", "simulation", "systems.status", "errors"),
    "Files": ("files",),
    "Results and plots": ("report", "studies.twin"),
    "Rotations and orbits": ("maths", "environment.elements"),
    "Sizing": ("studies.sizing", "effectors", "environment"),
    "Studies": ("studies",),
    "Your own parts": ("",),
}
# Their other methods serve the built-in parts.
INTERFACES = {
    "AbstractEffector": "effectors.md#writing-one",
    "AbstractController": "control.md#your-own",
    "AbstractObject": "objects.md#writing-one",
}
INTERNAL = ("law", "within", "applied")  # Only vmsim uses these.


def page() -> str:
    keys = PAGE.with_name("keys.md").read_text(encoding="utf-8")
    tables = {name: title for title, name in re.findall(r"^## (.*)\n\n`vm\.(\w+)`", keys, re.M)}
    sections: dict[str, list[str]] = {title: [] for title in SECTIONS}
    for name, module in sorted(public_names(), key=lambda pair: pair[0].lower()):
        if name not in tables:
            title = next(title for title, own in SECTIONS.items() if module.startswith(own))
            sections[title].append(entry(name, module))
    links = (f"[`vm.{name}`](keys.md#{anchor(tables[name])})" for name in sorted(tables))
    sections["Tables of a scenario"] = [",\n".join(links) + ".\n"]
    return "\n".join([INTRODUCTION, *("\n".join([f"## {t}\n", *e]) for t, e in sections.items())])


def anchor(heading: str) -> str:
    """As GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def public_names() -> Iterator[tuple[str, str]]:
    for listing, prefix in (("__init__.pyi", ""), ("fields.py", "fields.")):
        for node in parse(PACKAGE / listing):
            if isinstance(node, ast.ImportFrom) and node.module:
                module = node.module.removeprefix("vmsim.")
                yield from ((prefix + alias.name, module) for alias in node.names)


def parse(path: Path) -> list[ast.stmt]:
    return ast.parse(path.read_text(encoding="utf-8")).body


def entry(name: str, module: str) -> str:
    source = parse(PACKAGE / f"{module.replace('.', '/')}.py")
    node, text = next(
        (node, text) for own, node, text in definitions(source) if own == name.rpartition(".")[2]
    )
    parts = [f"### `vm.{name}`", prose(text)]
    if isinstance(node, ast.FunctionDef):
        parts.insert(1, f"`{name}{signature(node)}`")
    elif name in INTERFACES:
        parts.append(f"[The manual]({INTERFACES[name]}) has the methods to override.")
    elif isinstance(node, ast.ClassDef):
        parts.append("\n".join(members(node)))
    return "\n\n".join(filter(None, parts)) + "\n"


def definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """Each with its docstring, which for a value is the string below it."""
    for node, following in itertools.pairwise([*body, None]):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node.name, node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            below = following.value if isinstance(following, ast.Expr) else None
            yield ast.unparse(target), node, below.value if isinstance(below, ast.Constant) else ""


def members(kind: ast.ClassDef) -> list[str]:
    """Those without a docstring share the first line."""
    bare, described = [], []
    for name, node, text in definitions(kind.body):
        if name.startswith("_") or name in INTERNAL:
            continue
        if isinstance(node, ast.FunctionDef) and not any(
            "property" in ast.unparse(decorator) for decorator in node.decorator_list
        ):
            name += signature(node)
        if text:
            described.append(f"- `{name}`: {' '.join(text.split())}")
        else:
            bare.append(f"`{name}`")
    return [f"- {', '.join(bare)}"] * bool(bare) + described


def signature(function: ast.FunctionDef) -> str:
    """Without the annotations, most of which say that a number may come in any form."""
    arguments = function.args
    arguments.args = [argument for argument in arguments.args if argument.arg != "self"]
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    result = ast.unparse(function.returns).strip("'") if function.returns else "Any"
    return f"({ast.unparse(arguments)})" + ("" if result in ("Any", "None") else f" -> {result}")


def prose(docstring: str) -> str:
    """Markdown from Google's layout of arguments."""
    text = re.sub(r"Returns:\n +(.)", lambda found: f"It returns {found[1].lower()}", docstring)
    text = re.sub(r"^    (\w+): ", r"- `\1`: ", text.replace("Args:\n", ""), flags=re.M)
    return re.sub(r"^ {4,}", "  ", text, flags=re.M)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
