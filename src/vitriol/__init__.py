"""Vitriol: film effects in which liquids destroy things."""
