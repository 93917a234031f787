"""Internal: solids that move, are eaten and grow, and the marks on them."""
