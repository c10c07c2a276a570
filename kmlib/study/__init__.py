"""The experiments and their stored results. This package measures and never draws."""

from ._profiles import PROFILES, Profile
from ._shortcuts import SHORTCUTS
from ._study import Study
from ._tables import EXPERIMENTS

__all__ = ["EXPERIMENTS", "PROFILES", "SHORTCUTS", "Profile", "Study"]
