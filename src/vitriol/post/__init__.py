"""Internal: work on finished frames."""
