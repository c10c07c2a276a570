"""Deletions that would be in vain, because what remains gives the row back. They are refused."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln

from .._engine._settings import current
from .._engine._variance import sums_and_squares

_STARTS = ("init", "means_init")
_SUSPECT = 0.01  # a column's sum over its root sum of squares: about 1 if the mean is 0 by chance
_SAMPLE = 4096
_HANDFUL = 32  # fewer values than this, among zeros, may well cancel by chance
CENTRED = (
    "The columns sum to zero, as after StandardScaler or PCA, so the remaining rows would give a removed one "
    "back. Fit the raw rows with kmlib.sklearn.make_pipeline(scaler, model) or `kmlib fit`, which scale them "
    "and forget as a whole. If the rows are not people's, use kmlib.settings(allow_centred=True), or "
    "--allow-centred in the shell."
)


def check_traces(state: Any, gone: np.ndarray, batch: Any, params: dict, clustered: Callable) -> None:
    """Raise if what remains would give a removed row back.

    `params` are the estimator's, and `clustered(slots, batch)` gives rows as the estimator sees them.
    """
    rows, found = state.rows, state.findings
    if not found:  # before an insertion too, after which the columns no longer sum to zero
        starts = [np.asarray(params[name]) for name in _STARTS if np.ndim(params.get(name, 0)) == 2]
        found.update(centred=rows.is_centred(), starts={key for start in starts for key in _keys(start)})
    if found["centred"] and len(gone) and not current["allow_centred"]:
        raise ValueError(f"{CENTRED} Nothing was changed.")
    # A starting centre is a parameter, and is saved. It is harmless only if another row has its values.
    leaving = found["starts"] and len(gone) and found["starts"].intersection(_keys(clustered(gone, None)))
    if leaving and leaving.difference(_keys(clustered(np.setdiff1d(rows.members(), gone), batch))):
        raise ValueError(
            "A row to be removed is also a starting centre (in init or means_init), so the model would go on "
            "holding it. Fit again without that row, from centres that are nobody's row. Nothing was changed."
        )


def _keys(X: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in np.add(X, 0.0, dtype=np.float64)]


def sums_to_zero(X: np.ndarray, members: np.ndarray, weights: np.ndarray, n_features: int) -> bool:
    """Whether more columns have sums closer to zero than chance can explain."""
    sums, squares = (moment[:n_features] for moment in sums_and_squares(X, members))
    if len(weights):  # the scaler may have had them too
        weighted = np.einsum("i,ij->j", weights, X[: len(weights), :n_features])
        sums = np.minimum(np.abs(sums), np.abs(weighted) / weights.sum() * len(members))
    varies = (squares > 0) & np.isfinite(squares)
    norms = np.sqrt(squares[varies])
    sizes, columns = np.abs(sums[varies]) / norms, np.flatnonzero(varies)
    n_varying = int(np.count_nonzero(sizes**2 < len(members) * (1 - 1e-9)))  # a constant column reaches that
    suspects = np.flatnonzero(sizes < _SUSPECT)
    if not len(suspects):
        return False
    sample = X[members[:: len(members) // _SAMPLE + 1]]
    units = np.array([_unit_of_column(sample[:, j], X[:, j], members) for j in columns[suspects]])
    # Each is about the chance that a column with mean zero comes this close.
    chances = np.sort(np.maximum(sizes[suspects], units / norms[suspects])).clip(1e-300, 1)
    if n_varying == 1:
        return bool(chances[0] < (1e-4 if X.itemsize == 4 else 1e-7))
    counts = np.arange(1, len(chances) + 1)
    ways = gammaln(n_varying + 1) - gammaln(counts + 1) - gammaln(n_varying - counts + 1)
    return bool((ways + counts * np.log(chances) < np.log(1e-7))[1:].any())


def _unit_of_column(sample: np.ndarray, column: np.ndarray, members: np.ndarray) -> float:
    if 2 * np.count_nonzero(sample) >= len(sample):
        return _unit(sample)
    values = column[members]  # the sample may have missed all that matters
    return _unit(values) if np.count_nonzero(values) >= _HANDFUL else np.inf


def _unit(values: np.ndarray) -> float:
    """What all the values are multiples of, or 0. Such a column often sums to exactly zero by chance."""
    steps = np.unique(np.abs(values, dtype=np.float64))
    steps = steps[steps > 0]
    if not len(steps):
        return 0.0
    for unit in (np.diff(steps, prepend=0).min(), *(10.0**-digits for digits in range(5))):
        if (
            steps[-1] < 1e5 * unit
            and np.abs(steps / unit - np.rint(steps / unit)).max() < 0.01 < steps[0] / unit
        ):
            return float(unit)
    return 0.0
