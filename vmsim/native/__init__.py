"""A batch's main loop as machine code of its own, with one run in each lane of a vector.

It starts from a trace and knows nothing of vehicles. `stages` cuts the loop out of the trace,
`flatten` turns it into a `graph` of scalar operations, `emit` writes those as LLVM's language, and
`machine` compiles and calls them.
"""
