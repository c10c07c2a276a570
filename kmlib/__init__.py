"""k-means that forgets: deleting rows gives the model that retraining would, bit for bit."""

from typing import TYPE_CHECKING

from . import _openmp  # noqa: F401 (a program's next import may be scikit-learn)

__all__ = [
    "BisectingKMeans",
    "DCKMeans",
    "DeletionResult",
    "GaussianMixture",
    "KMeans",
    "QKMeans",
    "UpdateResult",
    "edit",
    "load",
    "settings",
]

if TYPE_CHECKING:
    from .cluster import (
        BisectingKMeans,
        DCKMeans,
        DeletionResult,
        GaussianMixture,
        KMeans,
        QKMeans,
        UpdateResult,
        edit,
        load,
        settings,
    )
else:

    def __getattr__(name: str) -> object:
        """The estimators take seconds to import, which `kmlib --help` should not wait for."""
        if name not in __dir__():
            raise AttributeError(f"module 'kmlib' has no attribute {name!r}")
        import kmlib.cluster

        globals().update({public: getattr(kmlib.cluster, public) for public in __all__})
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "cluster"})
