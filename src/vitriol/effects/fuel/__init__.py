"""`Fuel`: its plan, its pools and its fireball."""
