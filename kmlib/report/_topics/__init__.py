"""The exhibits by topic: each table beside its plot and its finding."""
