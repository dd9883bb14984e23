"""Whether a scenario's parts fit together, and within the limits. `stages` runs the checks."""
