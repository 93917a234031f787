"""`vitriol export`."""
