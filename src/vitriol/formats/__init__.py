"""Internal: reading and writing other tools' files."""
