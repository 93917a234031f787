"""Internal: solids, walls and characters as the solvers meet them."""
