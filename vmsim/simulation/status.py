"""How a run ended."""

import enum


class Status(enum.IntEnum):
    """The values of `Trajectory.status`. They are stored in results, so they never change."""

    OK = 0
    DIVERGED = 1
    """A state or an output stopped being a finite number of a physical size."""
    TOO_MANY_STEPS = 2
    """More than `run.max_steps` steps were needed between two samples."""
    STALLED = 3
    """The adaptive step shrank to the rounding of the time."""
    STEP_TOO_LONG = 4
    """The fixed step is beyond the stability limit for one of the effectors."""
    NOT_RUN = 5
    """A stored sweep has not got to it yet."""
    OUTPUT_FAILED = 6
    """A sweep's output function raised an error on this run."""
    NO_EQUILIBRIUM = 7
    """The effectors in `initial.settled` have no state of rest that could be found."""
    STARTS_INSIDE = 8
    """A collider starts deep inside the ground or another collider."""
