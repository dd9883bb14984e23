"""Run the notebooks, and write them with their outputs to build/notebooks.

They are kept as jupytext's percent scripts. With --quick, the sizes in `QUICK` replace theirs.
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import jupytext
from nbclient import NotebookClient

HERE = Path(__file__).resolve().parent
OUT = HERE.parent / "build" / "notebooks"
QUICK = {"RUNS": 256}


def build(source: Path, quick: bool) -> None:
    print(f"Running {source.name}", flush=True)
    text = source.read_text(encoding="utf-8")
    for name, size in QUICK.items() if quick else ():
        text = re.sub(rf"^{name} = .*$", f"{name} = {size}", text, flags=re.MULTILINE)
    notebook = jupytext.reads(text, "py:percent")
    NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": OUT}}).execute()
    jupytext.write(notebook, OUT / f"{source.stem}.ipynb")


if __name__ == "__main__":
    OUT.mkdir(parents=True, exist_ok=True)
    sources = sorted(path for path in HERE.glob("*.py") if path.name != "build.py")
    with ProcessPoolExecutor(2) as pool:  # They spend their time compiling, on one core each.
        list(pool.map(partial(build, quick="--quick" in sys.argv), sources))
