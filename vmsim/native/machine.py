"""Compiling a graph for this processor, and calling it."""

import ctypes
import functools
import platform
from collections.abc import Sequence

import llvmlite.binding as llvm
import numpy as np

from vmsim.native.control import Uses
from vmsim.native.emit import NAME, emit
from vmsim.native.graph import Node, UnsupportedError

# A call through ctypes lets go of Python's lock, so threads run side by side.
_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
_X86 = platform.machine().lower() in ("x86_64", "amd64")


@functools.cache
def _features() -> str:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # Some systems do not say.
        return ""


def vector_width() -> int:
    """The runs that one call takes."""
    return 8 if "+avx512f" in _features().split(",") else 4


class Machine:
    """The machine code of a graph's effects. LLVM compiles for one thread at a time."""

    def __init__(self, effects: Sequence[Node], uses: Uses) -> None:
        self.width = vector_width()
        text, called = emit(effects, uses, self.width, _X86)
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            llvm.get_host_cpu_name(), _features(), opt=2, jit=True
        )
        module = llvm.parse_assembly(text)
        module.verify()
        try:
            llvm.check_jit_execution()
        except OSError:
            raise UnsupportedError("cannot be compiled, since this system forbids it") from None
        self._engine = llvm.create_mcjit_compiler(module, target)  # It owns the code.
        for name in called:
            if not name.startswith("llvm.") and llvm.address_of_symbol(name) is None:
                raise UnsupportedError(f'needs "{name}", which the C library here lacks')
        self._engine.finalize_object()
        self._function = _FUNCTION(self._engine.get_function_address(NAME))

    def __call__(self, inputs: np.ndarray, size: int, count: int) -> np.ndarray:
        """The `size` words that each run stores; zeros after the first `count` runs.

        The run is the last axis, here and in `inputs`.
        """
        runs = inputs.shape[1]
        spare = ((0, 0), (0, -runs % self.width))
        padded = np.ascontiguousarray(
            np.pad(inputs, spare, "edge") if runs % self.width else inputs
        )
        outputs = np.zeros((size, stride := padded.shape[1]), np.uint64)
        for first in range(0, count, self.width):
            self._function(padded[:, first:].ctypes.data, outputs[:, first:].ctypes.data, stride)
        return outputs[:, :runs]
