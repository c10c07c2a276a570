import os
import shutil
from pathlib import Path

from hypothesis import settings

# The same examples on every run, and no deadline: a first call may have to compile.
settings.register_profile("kmlib", derandomize=True, deadline=None, database=None)
settings.load_profile("kmlib")

# Numba's cache has no lock, so parallel test processes that compile different types need one each.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    warmed = Path(__file__).parent / "__pycache__" / "numba"
    own = warmed.with_name(f"numba-{worker}")
    if warmed.is_dir() and not own.exists():
        shutil.copytree(warmed, own)
    os.environ["NUMBA_CACHE_DIR"] = str(own)
