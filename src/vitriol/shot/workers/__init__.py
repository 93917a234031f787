"""Internal: sharing a run between processes and machines."""
