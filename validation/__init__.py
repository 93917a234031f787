"""Vitriol against experiments and exact solutions. `run.py` is the command."""
