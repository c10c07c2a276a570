"""Bytes on disk: the saved file and its lock. Nothing here knows a model's class."""
