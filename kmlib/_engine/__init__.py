"""The algorithms: seeding, assignment, the update rules, and the record of a run that replay walks along."""

from ._numeric import _threads  # noqa: F401 (it must see the process before any kernel runs)
