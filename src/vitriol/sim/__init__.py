"""Internal: the world, the step loop and the operators."""
