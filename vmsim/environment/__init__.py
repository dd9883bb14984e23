"""What surrounds a vehicle: gravity and orbits, water, air and the ground."""
