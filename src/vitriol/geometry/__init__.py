"""Internal: shapes, distance fields of meshes, solids and meshing."""
