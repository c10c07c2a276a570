"""Hundreds of clusters: a fit, one row's deletion and one author's, beside the peers' fits in one run."""

from collections.abc import Iterator

import numpy as np

from kmlib import KMeans

from .cases import Case, seed_centers
from .peers import race_with_peers
from .streams import Row, requests, stream, warm_up

_ITERATIONS = 25
_ROWS_DELETED, _AUTHORS_DELETED, _ROWS_PER_AUTHOR = 200, 20, 60


def many_clusters(case: Case, budget: float) -> Iterator[Row]:
    X = case.X.astype(np.float32)
    given = KMeans(case.k, init=seed_centers(X, case.k), max_iter=_ITERATIONS, random_state=0)
    row = race_with_peers(given, X, 5 * budget) | {"k": case.k}
    del given

    model = KMeans(case.k, max_iter=_ITERATIONS, random_state=0)
    warm_up(model, X)
    n_authors = len(X) // _ROWS_PER_AUTHOR
    authors = np.random.default_rng(0).permutation(len(X)) % n_authors
    streams = {
        "row": stream(model, X, requests(len(X), 0, _ROWS_DELETED), 6 * budget),
        "author": stream(model, X, requests(n_authors, 0, _AUTHORS_DELETED), 2 * budget, ids=authors),
    }
    yield row | {f"{name}_{key}": value for name, found in streams.items() for key, value in found.items()}
