"""Internal: operators for the particles of a liquid or a swarm alike."""
