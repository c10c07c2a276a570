"""The two sets that need no download."""

import numpy as np

from ._dataset import Dataset, make_dataset, scale_columns

_GAUSSIAN_VARIANCE = 0.8


def make_gaussian(n_rows: int = 100_000, n_features: int = 25, n_clusters: int = 5, seed: int = 0) -> Dataset:
    """Generate equal spherical clusters of variance 0.8 around centres in the unit cube, scaled to [0, 1].

    The defaults give the paper's Gaussian set. The clusters take turns, so the first rows hold all of them.
    """
    if n_features < 1 or not 1 <= n_clusters <= n_rows:
        raise ValueError(
            "make_gaussian needs n_features >= 1 and 1 <= n_clusters <= n_rows; "
            f"got n_rows={n_rows}, n_features={n_features}, n_clusters={n_clusters}"
        )
    # NumPy freezes RandomState's streams, but not Generator's, and stored results depend on these rows.
    random = np.random.RandomState(seed)
    centers = random.uniform(size=(n_clusters, n_features))
    X = random.normal(scale=np.sqrt(_GAUSSIAN_VARIANCE), size=(n_rows, n_features))
    for cluster, center in enumerate(centers):
        X[cluster::n_clusters] += center
    y = np.arange(n_rows) % n_clusters
    return make_dataset("gaussian", "Gaussian", scale_columns(X), y, n_clusters, "synthetic")


def load_digits() -> Dataset:
    """Load the 8 x 8 images of digits that come with scikit-learn."""
    from sklearn import datasets  # slow to import, and needed only here

    X, y = datasets.load_digits(return_X_y=True)
    return make_dataset("digits", "Digits", scale_columns(X.astype(np.float64)), y, 10, "whole")


BUILT_IN = {"gaussian": make_gaussian, "digits": load_digits}
