"""`Water` and `Sand`, which run over a set and damage nothing."""
