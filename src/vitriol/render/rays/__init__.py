"""Internal: following rays from the camera through a frame's geometry."""
