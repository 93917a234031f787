"""Internal: a set that breaks where it was hit."""
