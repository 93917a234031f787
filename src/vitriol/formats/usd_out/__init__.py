"""Internal: writing a delivery as a USD stage."""
