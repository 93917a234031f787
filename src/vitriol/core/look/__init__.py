"""Internal: materials, the signals that drive them, lights and skies."""
