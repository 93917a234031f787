"""Internal: operators between a liquid and a solid: clinging, eating, hardening and scorching."""
