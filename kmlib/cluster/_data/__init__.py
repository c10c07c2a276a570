"""A model's rows, their ids, and the checks of what callers pass."""
