"""Internal: the implicit viscosity solve and its multigrid."""
