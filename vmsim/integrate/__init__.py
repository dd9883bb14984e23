"""Integrating diagrams of systems through their events. Nothing here knows of vehicles.

The `driver` goes over a `grid` of times, and the `step_loop` between them, with the `settings` of
one of the `solvers`, a `step_size`, and the `events` ahead. The `adjoint` gives it derivatives.
"""
