"""Internal: the preview renderer."""
