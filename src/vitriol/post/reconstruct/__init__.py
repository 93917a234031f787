"""Internal: from an eaten solid back to its assets."""
