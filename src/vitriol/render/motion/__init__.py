"""Motion blur: what moves while the shutter is open, and the streaks that surfaces make."""
