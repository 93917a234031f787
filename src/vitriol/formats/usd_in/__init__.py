"""Internal: reading USD stages."""
