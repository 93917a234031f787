"""Internal: a liquid's surface, as a mesh or as fields."""
