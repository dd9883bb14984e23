"""MuJoCo and MJX, imported without their notices about optional back ends."""

import contextlib
import io
from typing import Any

with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    import mujoco as _mujoco
    from mujoco import mjx as _mjx

# Their classes come from compiled modules that carry no type information.
mujoco: Any = _mujoco
mjx: Any = _mjx
