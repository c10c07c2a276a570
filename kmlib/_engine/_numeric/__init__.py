"""Arithmetic that gives the same bits everywhere, and the means to compile it and run it in threads."""
