"""Water and air, and the hulls and actuators that move in them.

The inertial frame is north-east-down. An array of many points has x, y, z on its first axis, so
that the long axis is the contiguous one.
"""
