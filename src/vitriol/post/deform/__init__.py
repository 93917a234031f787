"""Internal: moving a detailed mesh, and its drips, by a coarse liquid."""
