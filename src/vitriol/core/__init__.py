"""Internal: the device, tiles, fields, particles, meshes, tracks and errors."""
