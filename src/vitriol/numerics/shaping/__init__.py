"""Internal: the distribution of each point's neighbours, and the forces that come from it."""
