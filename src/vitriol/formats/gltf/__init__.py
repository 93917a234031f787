"""Internal: glTF files."""
