"""Many runs at once, and derivatives.

The subpackages hold what is `varying`, `derivatives`, `linear` models, and the `search` behind
`fitting` and `optimizing`. Beside them is the `sweep`: `workers` run each `batch` on one of the
`backends`, and its `selection` of outputs goes to the `results` and the `store`.
"""
