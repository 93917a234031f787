"""Internal: particles that are too small and too many for rays to find."""
