"""Internal: from meshes, however imperfect, to distance fields."""
