"""Internal: Wavefront OBJ files."""
