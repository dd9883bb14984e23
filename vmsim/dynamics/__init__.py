"""The mechanics: the effector interface, the state layout, back-substitution and the audit."""
