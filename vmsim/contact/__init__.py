"""Colliders, the ground, friction and joint limits, with a soft and a rigid model of contact."""
