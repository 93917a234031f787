"""Internal: the stages of a gas's step."""
