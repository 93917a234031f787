"""Internal: a codec for Ptex files."""
