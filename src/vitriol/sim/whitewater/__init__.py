"""Spray, foam, bubbles and mist, as points that follow a liquid (after Ihmsen and others 2012)."""
