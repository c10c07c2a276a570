import os
from pathlib import Path

from hypothesis import settings

# The same examples on every run, and no deadline: a first call may have to compile.
settings.register_profile("kmlib", derandomize=True, deadline=None, database=None)
settings.load_profile("kmlib")

# Numba's cache has no lock, so parallel test processes that compile different types need one each.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent / "__pycache__" / f"numba-{worker}")
