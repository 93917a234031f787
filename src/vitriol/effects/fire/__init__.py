"""`Fire`, and the flames, embers and debris of any effect that burns parts."""
