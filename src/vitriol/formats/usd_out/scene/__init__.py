"""The layer of overrides on the prims of the user's own scene."""
