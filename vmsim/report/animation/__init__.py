"""Animations: `poses` finds the bodies, `sketch` gives them shapes, and `painter` draws those."""
