"""Internal: liquids, their two solvers, and the operators that heat and direct them."""
