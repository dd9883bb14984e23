"""How vmsim's functions are traced, differentiated, compiled and kept.

`wrappers` has the decorators that the rest of the package uses. Each makes one of the `functions`,
which JAX meets as a `call` that it can differentiate and batch. `kernels` runs a call as `native`
code, which the `cache` keeps under the names that `identity` gives. `runtime` has JAX's settings.
"""
