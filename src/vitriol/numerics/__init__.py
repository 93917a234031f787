"""Internal: stateless numerical methods on tiles and particles."""
