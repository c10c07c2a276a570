"""Measure kmlib beside its peers. Run `python -m benchmarks --help`."""
