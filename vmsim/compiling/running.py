"""Running one call: as native code where it can be, from Python or within a program of XLA's."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from vmsim.compiling import backends
from vmsim.compiling.backends import Backend
from vmsim.compiling.functions import Function, Marks
from vmsim.compiling.kernels import kernel_of
from vmsim.compiling.waiting import waiting
from vmsim.maths.jaxprs import size_of
from vmsim.native.graph import UnsupportedError
from vmsim.native.kernel import Kernel


class Call(NamedTuple):
    arrays: Sequence[Any]
    function: Function
    mapped: Marks
    rows: Any

    def sizes(self) -> dict[str, int]:
        places = self.function.sizes.items()
        return {name: self.arrays[index].shape[self.mapped[index]] for name, index in places}

    def outputs(self) -> list[tuple[tuple[int, ...], Any]]:
        """Their shapes and types."""
        front, sizes = () if self.rows is None else (self.rows,), self.sizes()
        return [
            ((*front, *(size_of(d, sizes) for d in shape)), dtype)
            for shape, dtype in self.function.outputs
        ]

    def run(self) -> Sequence[Any]:
        device = backends.device_for(self.rows or 1)
        with jax.default_device(device):
            if (kernel := self.kernel(device.platform == "cpu")) is None:
                with waiting("Compiling and running with XLA"):
                    return self.function.once(("xla", *self[2:]), self._for_xla)(*self.arrays)
            results = [np.empty(*form) for form in self.outputs()]
            with waiting("Running"):
                kernel(self.arrays, results, self.sizes(), self.rows or 1)
            return jax.device_put(results)

    def within_xla(self, on_cpu: bool) -> Sequence[Any]:
        if (kernel := self.kernel(on_cpu)) is None:
            return self.function.over(self.mapped, self.rows)(*self.arrays)
        layout, size = kernel.layout.worked_out(self.sizes(), self.rows or 1)
        forms = [jax.ShapeDtypeStruct(*form) for form in (*self.outputs(), ((size,), np.uint8))]
        return jax.ffi.ffi_call(_registered(kernel), forms)(layout, *self.arrays)[:-1]

    def _for_xla(self) -> Any:
        return jax.jit(self.function.over(self.mapped, self.rows))

    def kernel(self, on_cpu: bool) -> Kernel | None:
        """None if it is left to XLA."""
        if not self.function.is_whole or self.rows == 0:
            return None
        if not on_cpu:
            backends.report(Backend("xla", "It runs on an accelerator."))
            return None
        kernel = kernel_of(self.function, None if self.rows is None else self.mapped)
        if isinstance(kernel, UnsupportedError):
            backends.fall_back(f"The program {kernel}.")
            return None
        backends.report(backends.NATIVE)
        return kernel


@functools.cache  # XLA cannot forget a handler, so its code must stay.
def _registered(kernel: Kernel) -> str:
    jax.ffi.register_ffi_target(name := f"vmsim_{kernel.name}", jax.ffi.pycapsule(kernel.handler))
    return name
