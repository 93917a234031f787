"""Internal: work on polygons: joining, cutting, breaking and sampling them."""
