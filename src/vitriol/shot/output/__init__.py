"""Internal: the output folder, and the stage, pictures and exports in it."""
