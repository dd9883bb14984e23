"""What is to be run: a `scenario`, its `parts` and their `paths`, its `run` and its `links`.

A scenario is built only if it passes the `checks`.
"""
