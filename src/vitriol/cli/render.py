"""`vitriol render`."""
