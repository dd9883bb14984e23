"""Hulls, and the actuators that move them in water and air.

The inertial frame is north-east-down. An array of many points has x, y, z on its first axis, so
that the long axis is the contiguous one.
"""
