"""Many runs at once, and derivatives: sweeps, Monte Carlo and sensitivities."""
