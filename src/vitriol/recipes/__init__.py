"""The shot files that ship with Vitriol."""
