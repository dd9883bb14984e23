"""Scenarios, and their integration into trajectories.

- What is run: `scenario`, with its `run`, `craft` and `noise`, its `parts` and their `paths`, and
  the `checks` that they pass.
- Setting it up: `links` and `contacts` sort its members into the groups of an `assembly`. The
  `setup` makes operands of the numbers that each group's `solving` needs.
- The loop: `integrate` goes over a `grid`, and the `integrator` between its times, by `stepping`
  with one of the `solvers` up to the next of the `events`. `loops` gives it its derivatives.
- The verbs: `simulate`, `restart`, `statics` and `audit`.
- What they give: a `trajectory` or a `checkpoint`, and for `failures` a `status`.
"""
