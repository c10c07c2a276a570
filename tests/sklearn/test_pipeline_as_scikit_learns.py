"""A program written for scikit-learn's Pipeline runs on ours. So do the examples in the documentation."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest
from pipeline_support import NUMBERS, assert_same_bits, k_means, mixed_pipeline, numbers, people
from sklearn import config_context, pipeline
from sklearn.base import clone, is_clusterer
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import kmlib
from kmlib.sklearn import Pipeline, StableScaler, _pipeline, _scaler, make_pipeline


@pytest.fixture
def table():
    return numbers(gaps=False)


def test_the_callers_steps_are_fitted_in_place(table):
    scaler, last = StandardScaler(), k_means()
    model = Pipeline([("scale", scaler), ("skip", "passthrough"), ("cluster", last)]).fit(
        table, ids="customer"
    )
    assert isinstance(model, pipeline.Pipeline) and is_clusterer(model) and len(model) == 3
    assert model[0] is model["scale"] is model.named_steps.scale is scaler and model[-1] is last
    assert list(model.feature_names_in_) == NUMBERS and model.n_features_in_ == 3
    assert_same_bits(last.predict(model[:-1].transform(table)), model.labels_)
    assert model[:-1].inverse_transform(last.cluster_centers_).shape == (3, 3)


@pytest.mark.parametrize("method", ["fit_predict", "fit_transform", "predict", "transform", "score"])
def test_each_method_gives_scikit_learns_result(method, table):
    X, steps = table[NUMBERS], [("scale", StandardScaler()), ("pca", PCA(2)), ("cluster", k_means())]
    ours, theirs = (kind(clone(steps, safe=False)).fit(X) for kind in (Pipeline, pipeline.Pipeline))
    assert_same_bits(getattr(ours, method)(X), getattr(theirs, method)(X))


def test_methods_are_those_of_the_last_step(table):
    assert not hasattr(make_pipeline(DBSCAN()), "predict")
    assert not hasattr(make_pipeline(k_means()), "predict_proba")
    mixture = make_pipeline(StableScaler(), kmlib.GaussianMixture(2)).fit(table, ids="customer")
    assert mixture.predict_proba(table).shape == (60, 2)


def test_a_clone_is_unfitted(table):
    model = clone(make_pipeline(StableScaler(), k_means()).fit(table, ids="customer"))
    assert not hasattr(model, "labels_")
    for use in (lambda: model.predict(table), lambda: model.delete("c-001")):
        with pytest.raises(NotFittedError):
            use()


def test_weights_reach_the_steps_that_they_name(table):
    X, weights = table[NUMBERS], np.arange(60) % 4
    params = {"standardscaler__sample_weight": weights, "kmeans__sample_weight": weights + 1}
    ours = make_pipeline(StandardScaler(), k_means()).fit(X, kmeans__ids=np.arange(60), **params)
    ours.delete(0)
    rest = {name: value[1:] for name, value in params.items()}
    theirs = pipeline.make_pipeline(StandardScaler(), k_means()).fit(
        X[1:], kmeans__ids=np.arange(1, 60), **rest
    )
    assert_same_bits(ours[-1].cluster_centers_, theirs[-1].cluster_centers_)


def test_metadata_routing(table):
    weights = np.arange(60) % 4 + 1
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(scaler, k_means().set_fit_request(sample_weight=False))
        model.fit(table, ids="customer", sample_weight=weights).delete("c-000")
    np.testing.assert_allclose(scaler.mean_, np.average(table[NUMBERS][1:], 0, weights[1:]))


@pytest.mark.parametrize("ids", ["customer", np.arange(60)], ids=["column", "array"])
def test_a_grid_search_gives_a_pipeline_that_forgets(ids, table):
    X = table if isinstance(ids, str) else table[NUMBERS]
    grid = {"kmeans__n_clusters": [2, 4], "stablescaler__method": ["standard", "minmax"]}
    search = GridSearchCV(make_pipeline(StableScaler(), k_means()), grid, cv=2, error_score="raise")
    best = search.fit(X, ids=ids).best_estimator_
    assert best[-1].n_clusters == 4 and best.delete(best.ids_[0]).n_rows == 1 and best.verify()


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_pandas_output_however_it_is_asked_for():
    table = people().set_index("customer")
    with config_context(transform_output="pandas"):
        model = mixed_pipeline().fit(table)
    model.delete("c-001")
    assert list(model[-1].feature_names_in_) == ["pca0", "pca1", "pca2", "pca3"]
    later = mixed_pipeline().fit(table).set_output(transform="pandas")
    later.delete("c-001")
    assert later[:-1].transform(table).index.equals(table.index)


def test_a_pipeline_that_ends_in_no_clusterer_holds_no_rows_unless_given_ids(table):
    X, y = table.set_index("customer"), np.arange(60) % 2
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    assert model.predict(X).shape == (60,)
    with pytest.raises(NotFittedError, match="pass ids="):
        model.delete("c-000")
    model.fit(X, y, ids="customer").delete("c-000")
    assert_same_bits(model[-1].coef_, clone(model).fit(X[1:], y[1:])[-1].coef_)


def test_ids_passed_as_y_draw_a_warning(table):
    with pytest.warns(UserWarning, match="looks like ids"):
        make_pipeline(StableScaler(), k_means()).fit(table[NUMBERS], table["customer"])


@pytest.mark.parametrize("module", [_pipeline, _scaler])
def test_the_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_the_manual(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text("utf-8")
    examples, names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    monkeypatch.chdir(tmp_path)
    for example in examples:
        exec(example, names)
    assert sum(example.count("assert ") for example in examples) >= 2
