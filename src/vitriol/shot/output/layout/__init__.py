"""`vitriol layout`: a shot's guides, their picture, and its file."""
