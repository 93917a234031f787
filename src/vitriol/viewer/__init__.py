"""Internal: a run in the browser, for `vitriol view`."""
