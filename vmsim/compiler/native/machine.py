"""Compiling LLVM's language for this processor, and loading the result."""

import ctypes
import functools
import threading
from collections.abc import Sequence

import llvmlite
import llvmlite.binding as llvm

from vmsim.compiler.native import lapack
from vmsim.compiler.native.graph import UnsupportedError

# LLVM's instruction scheduler saves a tenth of a run, but its own time is quadratic in a function's
# loads and stores. A module of more characters than this goes without it.
_LONGEST_SCHEDULED = 1_500_000

_using_llvm = threading.Lock()


@functools.cache
def _features() -> str:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.add_symbol(lapack.SYMBOL, ctypes.cast(lapack.call, ctypes.c_void_p).value)
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # Some systems do not say.
        return ""


@functools.cache
def description() -> str:
    """All that the code depends on besides its source."""
    processor = (llvm.get_process_triple(), llvm.get_host_cpu_name(), _features())
    return " ".join((llvmlite.__version__, *processor))


def vector_width() -> int:
    """The runs of a batch that go side by side."""
    return 8 if "+avx512f" in _features().split(",") else 4


def _target(level: int) -> llvm.TargetMachine:
    features = _features()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), features, level, jit=True
    )


def object_code(text: str, is_optimized: bool) -> bytes:
    with _using_llvm, llvm.create_context() as context:
        target = _target(1 if is_optimized else 0)  # Higher levels take longer and gain nothing.
        with llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            if is_optimized:  # The graph is simplified already. This puts cells in registers.
                passes = llvm.create_new_module_pass_manager()
                passes.add_sroa_pass()
                options = llvm.create_pipeline_tuning_options()
                passes.run(module, llvm.create_pass_builder(target, options))
            llvm.set_option("vmsim", f"-enable-misched={int(len(text) < _LONGEST_SCHEDULED)}")
            try:
                return target.emit_object(module)
            finally:
                llvm.set_option("vmsim", "-enable-misched=1")  # Numba shares LLVM's options.


def load(objects: Sequence[bytes], called: Sequence[str]) -> llvm.ExecutionEngine:
    """The engine owns the code."""
    with _using_llvm:
        try:
            llvm.check_jit_execution()
        except OSError:
            raise UnsupportedError("cannot be compiled, since this system forbids it") from None
        target = _target(0)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        for name in called:
            if llvm.address_of_symbol(name) is None:
                raise UnsupportedError(f'needs "{name}", which the C library here lacks')
        for code in objects:
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return engine
