"""Internal: smoke and flame in the picture."""
