"""`Lava`: its plan, its course, its damage and its crust."""
