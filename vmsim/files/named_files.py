"""The keys of a scenario file that name other files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vmsim import limits
from vmsim.contact.collider import Collider
from vmsim.contact.ground import Ground
from vmsim.effectors.flexible.modal_body import ModalBody
from vmsim.effectors.thruster import Thruster
from vmsim.files.contact_files import with_heights, with_vertices
from vmsim.files.matrices import with_modes
from vmsim.files.mesh_file import with_mesh
from vmsim.files.thrust_curve import with_curve
from vmsim.fluids.hull import Hull
from vmsim.parameters.specs import Number, Setting, Spec
from vmsim.parameters.words import Text


class FileReader(NamedTuple):
    read: Callable[[dict[str, Any], Path], dict[str, Any]]
    """From a table and the folder of its file, to the table with what its files hold."""
    keys: Mapping[str, Spec]
    """Those that it takes. One that is also a field of the class may have either form."""
    supplies: tuple[str, ...] = ()
    """The required fields that it fills in."""


_MESH = {
    "file": Text(meaning="An STL or OBJ file"),
    "file_unit": Text(meaning='Of its numbers, such as "mm"'),
}
_ARRAY = "An .npz, .npy, .mtx or .csv file, or rows of numbers"
_MODEL = {
    **dict.fromkeys(("mass_matrix", "stiffness_matrix", "nodes"), Spec(meaning=_ARRAY)),
    "fixed_nodes": Number(meaning="Those that are clamped, counted from 0", shape=None, at_least=0),
    "modes": Setting(meaning="How many to keep", at_least=1, at_most=limits.MODES, whole=True),
    "tip_node": Number(meaning="By default the farthest", shape=None, at_least=0),
}
FILE_READERS: Mapping[type, FileReader] = {
    ModalBody: FileReader(with_modes, _MODEL, tuple(ModalBody.specs())),
    Thruster: FileReader(with_curve, {"curve": Text(meaning="A .eng file or a table")}),
    Hull: FileReader(with_mesh, _MESH),
    Collider: FileReader(with_vertices, _MESH),
    Ground: FileReader(with_heights, {"heights": Text(meaning="A table of heights")}),
}
_NO_FILES = FileReader(lambda table, _: table, {})


def reader_of(kind: type) -> FileReader:
    return next((FILE_READERS[base] for base in kind.__mro__ if base in FILE_READERS), _NO_FILES)
