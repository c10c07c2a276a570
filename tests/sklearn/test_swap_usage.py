"""`kmlib.sklearn.KMeans` as a user meets it: ids, parameters, sparse input, files and the manual."""

import doctest
import inspect
import pickle
import re
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from cluster_support import assert_same_bits, assert_same_model, blobs
from old_format import in_the_old_format
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kmlib
from kmlib.sklearn import KMeans, _kmeans

HERE = Path(__file__).parent
X = blobs(60, 2)
CUSTOMERS = pd.DataFrame({"customer": np.arange(60)[::-1], "spend": X[:, 0], "visits": X[:, 1]})


def first_rows(X, n_clusters, random_state):
    return X[:n_clusters]


def test_the_signature_and_defaults_are_scikit_learns():
    def described(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    theirs = sklearn.cluster.KMeans
    assert described(KMeans) == described(theirs)
    for name in ("fit", "fit_predict", "fit_transform", "score"):
        assert described(getattr(KMeans, name))[:4] == described(getattr(theirs, name))


def test_a_column_an_array_and_a_named_index_give_the_same_ids():
    indexed = CUSTOMERS.set_index("customer")
    models = [
        KMeans(3, random_state=0).fit(CUSTOMERS, ids="customer"),
        KMeans(3, random_state=0).fit(indexed),
        KMeans(3, random_state=0).fit(X, ids=CUSTOMERS["customer"].to_numpy()),
    ]
    for model in models:
        model.delete(59)
        assert_same_model(model, KMeans(3, random_state=0).fit(indexed.iloc[1:]))
    distances = KMeans(3, random_state=0).fit_transform(CUSTOMERS, ids="customer")
    assert_same_bits(distances, KMeans(3, random_state=0).fit(indexed).transform(indexed))


def test_a_named_index_may_give_one_person_several_rows():
    model = KMeans(3).fit(pd.DataFrame(X, index=pd.Index(np.arange(60) // 3, name="customer")))
    assert model.delete(4).n_rows == 3


WITHOUT_IDS = {
    "an array": lambda: KMeans(3).fit(X),
    "an unnamed index": lambda: KMeans(3).fit(pd.DataFrame(X, index=np.arange(60)[::-1])),
    "an index of dates": lambda: KMeans(3).fit(
        pd.DataFrame(X, pd.date_range("2020", periods=60, name="day"))
    ),
    "a scaler that drops the index": lambda: make_pipeline(StandardScaler(), KMeans(3)).fit(
        CUSTOMERS.set_index("customer")
    )[-1],
}


@pytest.mark.parametrize("fit", WITHOUT_IDS.values(), ids=WITHOUT_IDS)
def test_without_ids_it_fits_but_refuses_requests(fit, tmp_path):
    fit().save(tmp_path / "model")
    for model in (fit(), kmlib.load(tmp_path / "model"), pickle.loads(pickle.dumps(fit()))):
        for name, arguments, options in (
            ("delete", [5], {}),
            ("rows", [5], {}),
            ("insert", [X[:1]], {"ids": [99]}),
            ("update", [X[:1]], {"ids": [5]}),
        ):
            with pytest.raises(ValueError, match="Fit again with ids="):
                getattr(model, name)(*arguments, **options)
        assert len(model.labels_) == 60 and model.verify()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"init": "kmeans++"}, r"init must be 'k-means\+\+' or 'random', an array or a function"),
        ({"init": None}, "init must be"),
        ({"init": X[:2]}, r"init must have shape \(3, 2\), not \(2, 2\)"),
        ({"init": np.full((3, 2), np.nan)}, "init contains NaN"),
        ({"init": [["secret", 1]] * 3}, "^init must hold numbers(?!.*secret)"),
        ({"init": np.full((3, 2), 1e200)}, "init contains a value beyond"),
        ({"init": lambda X, k, random_state: X}, "The result of init must have shape"),
        ({"n_init": 0}, "n_init must be an integer"),
        ({"n_init": "many"}, "n_init must be 'auto' or a positive integer"),
        ({"tol": -1}, "tol must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"algorithm": "full"}, "algorithm must be 'lloyd' or 'elkan'"),
        ({"copy_x": "no"}, "copy_x must be"),
        ({"verbose": -1}, "verbose must be"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, **params).fit(X)


@pytest.mark.parametrize(("init", "n_runs"), [("k-means++", 1), ("random", 10), (first_rows, 10), (X[:3], 1)])
def test_verbose_lists_the_runs_that_auto_chooses(init, n_runs, capsys):
    model = KMeans(3, init=init, verbose=True).fit(X, ids=np.arange(60))
    model.delete(9)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == n_runs and sum("the best" in line for line in lines) == 1


def test_seeding_shows_its_progress_when_asked():
    bar = mock.MagicMock()
    with mock.patch("kmlib._engine._settings._bar_class", lambda: bar), kmlib.settings(progress=True):
        KMeans(5).fit(X)
    assert bar.call_args_list[0].kwargs["desc"] == "Seeds"
    assert bar().update.call_args_list[:5] == [mock.call(1)] * 5


def test_sparse_rows_are_made_dense_up_to_a_limit():
    model = KMeans(3, random_state=0).fit(sparse.csr_array(X[:50]), ids=np.arange(50))
    model.insert(sparse.coo_matrix(X[50:]), ids=np.arange(50, 60))
    assert_same_model(model, KMeans(3, random_state=0).fit(X, ids=np.arange(60)))
    with pytest.raises(ValueError, match="would take 74.5 GiB .* the limit is 1 GiB"):
        model.fit(sparse.eye(100_000, format="csr"))
    assert model.verify()


def test_a_function_that_fails_during_a_request_loses_nothing():
    def fussy(X, n_clusters, random_state):
        return X[: n_clusters if len(X) > 58 else 1]

    model = KMeans(3, init=fussy, n_init=2, random_state=0).fit(X, ids=np.arange(60))
    model.delete(0)
    with pytest.raises(ValueError, match="The result of init"):
        model.delete(1)
    assert len(model.ids_) == 59 and model.verify()


def test_a_model_with_a_function_is_pickled_but_not_saved(tmp_path):
    model = KMeans(3, init=first_rows, n_init=1, random_state=0).fit(X, ids=np.arange(60))
    with pytest.raises(ValueError, match="init is a function cannot be saved"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    copy = pickle.loads(pickle.dumps(model))
    model.delete(7), copy.delete(7)
    assert_same_model(copy, model)


def test_assigned_centres_serve_until_the_next_request():
    model = KMeans(3, random_state=0).fit(X, ids=np.arange(60))
    labels = model.labels_
    model.cluster_centers_ = model.cluster_centers_[::-1]
    model.labels_ = 2 - model.labels_
    for relabelled in (model, pickle.loads(pickle.dumps(model))):
        assert relabelled.predict(X).tolist() == relabelled.labels_.tolist() == (2 - labels).tolist()
        assert not relabelled.verify()
    model.delete(0)
    assert_same_model(model, KMeans(3, random_state=0).fit(X[1:], ids=np.arange(1, 60)))


@pytest.mark.parametrize("params", [{}, {"n_init": 3}, {"init": "random"}, {"init": X[:3] + 0.01}])
def test_after_requests_the_file_is_that_of_a_fresh_fit(params, tmp_path):
    model = KMeans(3, random_state=0, **params).fit(X[:55], ids=np.arange(55))
    model.delete([0, 1])
    model.insert(X[55:] * 1e6, ids=np.arange(55, 60))
    model.update(X[55:], ids=np.arange(55, 60))
    model.save(tmp_path / "changed")
    KMeans(3, random_state=0, **params).fit(X[2:], ids=np.arange(2, 60)).save(tmp_path / "fresh")
    assert (tmp_path / "changed").read_bytes() == (tmp_path / "fresh").read_bytes()
    loaded = kmlib.load(tmp_path / "changed")
    assert type(loaded) is KMeans and repr(loaded) == repr(model)
    assert_same_model(loaded, model)


@pytest.mark.parametrize("name", ["greedy", "random", "relocated"])
def test_a_version_2_file_still_equals_a_fit_and_goes_on_deleting(name):
    path = HERE / "format_v2" / f"{name}.kmlib"
    model = kmlib.load(path)
    assert path.read_bytes()[8:12] == (2).to_bytes(4, "little") and model.verify()
    assert in_the_old_format(model) == path.read_bytes()
    with warnings.catch_warnings(action="ignore"):  # of new cluster numbers
        model.delete(model.ids_[:3])
    assert model.verify()


@pytest.mark.parametrize(
    ("data", "k"),
    [
        (load_digits().data[:600], 10),
        (load_wine().data, 8),
        (make_blobs(1500, 5, centers=50, random_state=0)[0], 50),
    ],
    ids=["digits", "wine", "fifty blobs"],
)
def test_the_mean_loss_is_scikit_learns_within_noise(data, k):
    ours, theirs = (
        np.array([kind(k, random_state=seed).fit(data).inertia_ for seed in range(20)])
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    noise = np.sqrt((ours.var(ddof=1) + theirs.var(ddof=1)) / 20)
    assert ours.mean() - theirs.mean() < max(3 * noise, 0.01 * theirs.mean())


def test_the_docstrings_example():
    failed, attempted = doctest.testmod(_kmeans)
    assert attempted and not failed


def test_the_manuals_examples():
    blocks = re.findall(
        r"```python\n(.*?)```", (HERE.parents[1] / "docs/sklearn.md").read_text("utf-8"), re.S
    )
    names = {}
    exec("\n".join(blocks), names)
    assert names["model"].verify() and "c-7" not in names["model"].ids_
