"""What an installed copy has."""

import email
import re
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from vehicles import ROOT

import vmsim as vm

INFO = f"vmsim-{vm.__version__}.dist-info"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_it_holds_the_package_and_every_example_and_no_more(wheel):
    expected = {
        f"{place}/{path.relative_to(ROOT / folder).as_posix()}": path.read_bytes()
        for folder, place in (("vmsim", "vmsim"), ("examples", "vmsim/examples"))
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix not in (".pyc", ".png") and path.name[0] != "."
    }
    assert {"vmsim/py.typed", "vmsim/__init__.pyi", "vmsim/examples/lander.py"} < expected.keys()
    packed = {name: data for name, data in wheel.items() if not name.startswith(INFO)}
    assert packed.keys() == expected.keys()
    assert packed == expected


def test_it_states_its_license_its_command_and_what_is_optional(wheel):
    about = email.message_from_bytes(wheel[f"{INFO}/METADATA"])
    assert about["License-Expression"] == "MIT"
    assert b"The vmsim authors" in wheel[f"{INFO}/licenses/LICENSE"]
    assert b"vmsim = vmsim.cli:main" in wheel[f"{INFO}/entry_points.txt"]
    needed = {re.match(r"[\w-]+", r)[0] for r in about.get_all("Requires-Dist") if "extra" not in r}
    assert "mujoco-mjx" in needed
    assert not needed & {"dask", "trimesh", "control", "bsk", "ccsds-ndm-py"}
    assert {"cluster", "control", "mesh"} < set(about.get_all("Provides-Extra"))


def test_nothing_sends_users_to_a_registry_for_vmsim():
    """It is not published there, so the name could be anyone's."""
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("vmsim/**/*.py")):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"""pip install ["']?vmsim(\[|["'`\n])""", text), path
