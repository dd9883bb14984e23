"""A compiler from JAX's traces to machine code. It knows nothing of vehicles.

`flatten` turns a trace into a `graph` of scalar operations, buffers and loops. `schedule` puts
those that have `uses` in order, `lanes` makes vectors of them, `storage` gives the buffers memory,
and `pieces` cuts the steps into functions. `emit` writes those in LLVM's language, `machine`
compiles and loads them, and a `kernel` is the result.
"""
