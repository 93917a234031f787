"""Jets and pools: their settings, their aim, and the emitters that they become."""
