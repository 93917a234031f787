"""The Blender extension: its zip, and the engine's side of it. What runs in Blender is in `inside`."""
