"""How much to measure. Every profile takes the same code path."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """The sizes of a study. Derive your own with `dataclasses.replace`.

    Attributes
    ----------
    name : recorded in the manifest.
    datasets : names for `kmlib.datasets.load_dataset`.
    replicates, n_deletions : the seeds 0, 1, ... and the requests for each.
    refit_seconds : a method that always refits is timed until its fits have taken this long.
    defaults_seconds : time allowed for the requests of replay run to convergence.
    sweep_replicates, sweep_deletions, sweep_seconds : seeds, requests and time allowed for each setting.
    scaling_replicates, scaling_deletions, scaling_seconds : the same for each generated shape.
    scaling_base : the shape (n_rows, n_features, k) from which one axis at a time departs.
    scaling_rows, scaling_features, scaling_clusters : the values along each axis.
    silhouette_rows : size of the silhouette's sample.
    """

    name: str
    datasets: tuple[str, ...]
    replicates: int
    n_deletions: int
    refit_seconds: float
    defaults_seconds: float
    sweep_replicates: int
    sweep_deletions: int
    sweep_seconds: float
    scaling_replicates: int
    scaling_deletions: int
    scaling_seconds: float
    scaling_base: tuple[int, int, int]
    scaling_rows: tuple[int, ...]
    scaling_features: tuple[int, ...]
    scaling_clusters: tuple[int, ...]
    silhouette_rows: int = 10_000

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            if isinstance(value, int | float) and not value > 0:
                raise ValueError(f"A profile's {field} must be positive, not {value}.")


def table_of_setting(field: str) -> str | None:
    """The one table that a field of `Profile` affects, or None if it affects several."""
    return {"sweep": "sweep", "scaling": "scaling"}.get(field.partition("_")[0])


PROFILES = {
    "quick": Profile(
        name="quick",
        datasets=("digits", "gaussian"),
        replicates=2,
        n_deletions=100,
        refit_seconds=0.5,
        defaults_seconds=1.0,
        sweep_replicates=2,
        sweep_deletions=50,
        sweep_seconds=0.2,
        scaling_replicates=2,
        scaling_deletions=50,
        scaling_seconds=0.05,
        scaling_base=(10_000, 25, 5),
        scaling_rows=(3_000, 10_000, 30_000),
        scaling_features=(5, 25, 100),
        scaling_clusters=(2, 5, 20),
    ),
    "paper": Profile(
        name="paper",
        datasets=("celltype", "covtype", "mnist", "postures", "botnet", "gaussian"),
        replicates=5,
        n_deletions=1_000,
        refit_seconds=60.0,
        defaults_seconds=30.0,
        sweep_replicates=3,
        sweep_deletions=200,
        sweep_seconds=5.0,
        scaling_replicates=3,
        scaling_deletions=100,
        scaling_seconds=2.0,
        scaling_base=(30_000, 25, 5),
        scaling_rows=(10_000, 30_000, 100_000, 300_000, 1_000_000),
        scaling_features=(5, 25, 100, 300),
        scaling_clusters=(2, 5, 15, 40),
    ),
}
