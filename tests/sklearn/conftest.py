import sys
from pathlib import Path

# These tests build on the estimators' naive versions and their support code.
sys.path.insert(0, str(Path(__file__).parents[1] / "cluster"))
