"""What a study varies: its `targets`, their `dispersions`, and each run's values by `sampling`."""
