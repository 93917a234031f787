"""Internal: joining a deformed mesh and its liquids in one surface."""
