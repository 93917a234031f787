"""Internal: what a ray finds at a surface, and how it is shaded."""
