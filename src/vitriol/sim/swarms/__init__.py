"""Internal: particles with no pressure between them, and the operators that shed and move them."""
