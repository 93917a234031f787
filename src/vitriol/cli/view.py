"""`vitriol view`."""
