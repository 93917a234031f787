"""Internal: gases, their solver, and the operators that feed, burn and stir them."""
