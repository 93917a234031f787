"""Internal: the light that reaches surfaces."""
