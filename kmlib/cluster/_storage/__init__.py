"""The saved file, its lock, and loading."""
