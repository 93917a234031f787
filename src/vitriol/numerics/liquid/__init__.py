"""Internal: the stages of a liquid's step."""
