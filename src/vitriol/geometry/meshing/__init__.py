"""Internal: from distance fields to meshes."""
