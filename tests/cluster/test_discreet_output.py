"""No display, warning or traceback holds a row, or an id other than those that the caller just passed."""

import re
import traceback
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from cluster_support import every_estimator, quietly
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kmlib.sklearn as swap
from kmlib import DCKMeans, GaussianMixture, KMeans, QKMeans

# Every value shows the same digits, however a display rounds it.
X = 7654 + np.random.default_rng(0).random((12, 2)) / 4
IDS = [f"secret-{i}" for i in range(12)]
SECRETS = re.compile(r"7654|7\.65\d*e|secret")


def displays(model):
    return "\n".join([repr(model), str(model), *model._repr_mimebundle_().values()])


@every_estimator
@pytest.mark.parametrize("changed_only", [True, False])
def test_a_fitted_model_shows_its_parameters_but_no_id_or_centre(estimator, changed_only):
    with quietly(), sklearn.config_context(print_changed_only=changed_only):
        model = estimator(12, random_state=31415).fit(X, ids=IDS)
        shown = displays(model) + displays(make_pipeline(model))
    assert "random_state=31415" in shown and estimator.__name__ in shown
    assert not SECRETS.search(shown)


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, lambda rows: pd.DataFrame(rows, IDS[:2])])
def test_starting_centres_are_not_shown(container):
    for model in (KMeans(2, init=container(X[:2])), GaussianMixture(2, means_init=container(X[:2]))):
        assert not SECRETS.search(displays(model) + displays(model.fit(X)))
    assert repr(KMeans(2, init=X[:2])) == "KMeans(init=<array of shape (2, 2)>, n_clusters=2)"


def test_the_replacements_for_scikit_learn_show_nothing_either():
    for init in (X[:2], partial(np.add, X[:2])):
        assert not SECRETS.search(displays(swap.make_pipeline(StandardScaler(), swap.KMeans(2, init=init))))
    model = swap.make_pipeline(StandardScaler(), swap.KMeans(2, random_state=0)).fit(X, ids=IDS)
    assert not SECRETS.search(displays(model) + displays(model[-1]))


def held():
    return KMeans(2, random_state=0).fit(X, ids=IDS)


TEXT = [[1.0, "secret-1"], [2.0, "secret-2"]]
BAD_TABLES = {
    "flat": (X[0], "Reshape"),
    "scalar": (X[0, 0], "Reshape"),
    "text": (TEXT, "must hold numbers"),
    "text column": (pd.DataFrame(TEXT), "not numeric: 1"),
    "arrow column": (pd.DataFrame(TEXT).convert_dtypes(dtype_backend="pyarrow"), "not numeric: 1"),
    "categories": (pd.DataFrame(TEXT).astype("category"), "not numeric"),
    "complex": (X[:2] + 1j, "Complex"),
    "ragged": ([X[0], X[1, :1]], "sequence"),
    "huge": (X[:2] * 1e150, "beyond|overflows"),
}
MISTAKES = {
    "rows for a count": (lambda: KMeans(X).fit(X), "n_clusters"),
    "rows for a number": (lambda: KMeans(2, tol=X).fit(X), "tol"),
    "rows for a seed": (lambda: KMeans(2, random_state=X).fit(X), "random_state"),
    "ids for a flag": (lambda: DCKMeans(2, replay=IDS).fit(X), "replay"),
    "ids for a choice": (lambda: GaussianMixture(covariance_type=IDS).fit(X), "covariance_type"),
    "text in init": (lambda: KMeans(2, init=TEXT).fit(X), "init must hold numbers"),
    "text in a replacement": (lambda: swap.KMeans(2, init=TEXT).fit(X), "init must hold numbers"),
    "a dict for init": (lambda: KMeans(2, init=dict(zip(IDS, X, strict=True))).fit(X), "init"),
    "text in means": (lambda: GaussianMixture(2, means_init=TEXT).fit(X), "means_init must hold numbers"),
    "ids for weights": (lambda: KMeans(2).fit(X, sample_weight=IDS), "sample_weight"),
    "rows for ids": (lambda: KMeans(2).fit(X, ids=X[:, 0]), "float64"),
    "deleting rows": (lambda: held().delete(list(X)), "ndarray"),
    "deleting values": (lambda: held().delete(X[0]), "float64"),
    "rows for a policy": (lambda: held().delete([], X.tolist()), "missing"),
    "an unknown id": (lambda: held().delete([IDS[0], "nobody"]), "nobody"),
    "deleting everyone": (lambda: held().delete(IDS), "0 rows"),
}


def assert_discreet(action, cause):
    with pytest.raises((ValueError, KeyError), match=cause) as caught:
        action()
    error = caught.value
    while error is not None:  # a logger may follow even the links that a printed traceback hides
        assert not SECRETS.search("".join(traceback.format_exception_only(error)))
        error = error.__cause__ or error.__context__


@pytest.mark.parametrize("method", ["fit", "predict", "insert"])
@pytest.mark.parametrize("name", BAD_TABLES)
def test_a_refused_table_is_not_quoted(name, method):
    table, cause = BAD_TABLES[name]
    options = {"ids": ["a", "b"]} if method == "insert" else {}
    assert_discreet(lambda: getattr(held(), method)(table, **options), cause)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_misplaced_argument_is_not_quoted(name):
    assert_discreet(*MISTAKES[name])


def test_warnings_quote_nothing():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        QKMeans(8, random_state=0).fit(np.tile(X[:3], (4, 1)), IDS)
    assert len(caught) == 3  # ids passed as y, too few distinct rows, and a scale that does not suit "auto"
    assert not SECRETS.search(" ".join(str(each.message) for each in caught))
