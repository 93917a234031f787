"""Scripts that run inside Blender. They import nothing of Vitriol's, and take all their settings as JSON data."""
