"""What a fit and an optimization share: the `unknowns`, and the runs that are their `trials`."""
