"""Stored pickles of a request's result name this module."""

from .._model._requests import DeletionResult, UpdateResult

__all__ = ["DeletionResult", "UpdateResult"]
