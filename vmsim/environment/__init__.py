"""What surrounds a vehicle."""
