"""Inputs on which `predict`, `labels_` and a fresh fit once had reason to differ."""

import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cluster_support import K_MEANS, assert_same_bits, blobs
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import kmlib
from kmlib.sklearn import KMeans, StableScaler, make_pipeline


def assert_predicts_its_labels(model, table):
    assert model.predict(table).tolist() == model.labels_.tolist()
    assert [model.predict(table[i : i + 1])[0] for i in range(len(table))] == model.labels_.tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [*K_MEANS, KMeans])
@pytest.mark.parametrize("k", [1, 2])
def test_a_centre_does_not_keep_the_sign_of_a_deleted_zero(kind, k):
    X, options = np.array([[0.0], [-0.0], [-0.0], [0.0]]), {"epsilon": 0.01} if kind is kmlib.QKMeans else {}
    for seed in range(4):
        for row in range(4):
            model = kind(k, random_state=seed, **options).fit(X, ids=range(4))
            model.delete(row)
            fresh = kind(k, random_state=seed, **options).fit(np.delete(X, row, 0), ids=model.ids_)
            assert_same_bits(model.cluster_centers_, fresh.cluster_centers_)


def test_principal_components_do_not_depend_on_the_threads_of_blas():
    X = np.random.default_rng(0).normal(size=(2000, 300))
    with threadpool_limits(2, "blas"):
        model = make_pipeline(PCA(5), KMeans(3, random_state=0)).fit(X, ids=range(2000))
    with threadpool_limits(1, "blas"):
        assert model.verify()


@pytest.mark.parametrize("values", [["a", None, "b", "a"], [True, None, False, True], [1, None, 2, 1]])
@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_column_with_gaps_is_encoded_alike_at_fit_and_predict(values, frame):
    table = frame({"kind": values * 2})
    assert_predicts_its_labels(make_pipeline(OneHotEncoder(), KMeans(3, random_state=0)).fit(table), table)


def codes(X):
    return X["plan"].cat.codes.to_frame()


def test_category_codes_are_those_of_the_held_rows():
    levels = ["unused", "lone", "free", "paid", "gold"]
    table = pd.DataFrame({"plan": pd.Categorical(["lone", *levels[2:] * 2], levels)})
    model = make_pipeline(FunctionTransformer(codes), KMeans(3, random_state=0)).fit(table, ids=range(7))
    assert_predicts_its_labels(model, table)
    model.delete(0)
    assert_predicts_its_labels(model, table[1:])
    assert model[:-1].transform(table[:2])[0].tolist() == [3, 0]  # a new level comes last


def counts_of_words(texts):
    return pd.DataFrame({"words": [len(text.split()) for text in texts]})


@pytest.mark.parametrize("words", [FunctionTransformer(counts_of_words), None])
def test_no_step_aligns_rows_by_the_callers_index(words):
    table = pd.DataFrame({"text": ["aa", "bb", "aa bb cc", "bb cc dd"], "x": [0.0, 0, 9, 9]})
    table.index = pd.Index([2, 3, 0, 1], name="id")
    dense = FunctionTransformer(lambda X: pd.DataFrame(X.toarray()).add_prefix("word"))
    words = words or make_pipeline(CountVectorizer().set_params(), dense)
    columns = make_column_transformer(
        (words, "text"), (StandardScaler().set_output(transform="pandas"), ["x"])
    )
    columns._sklearn_output_config = {"transform": "pandas"}
    model = make_pipeline(columns, KMeans(2, random_state=0).set_output(transform="pandas")).fit(table)
    assert_predicts_its_labels(model, table)
    assert model.transform(table).index.equals(table.index)


def test_a_parameter_set_after_the_fit_waits_for_the_next():
    X = blobs(200) * [1, 100, 1]
    model = make_pipeline(StandardScaler(), KMeans(4, random_state=0)).fit(X, ids=range(200))
    before = model.transform(X)
    model.set_params(standardscaler__with_std=False)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_same_bits(each.transform(X), before)
    assert (model.fit(X).transform(X) != before).all()


def per_visit(X):
    assert X.schema["visits"] == pl.Int64 and X.schema["day"] == pl.Date
    return X.select((pl.col("spend") / pl.col("visits").fill_null(1)), pl.col("day").dt.month())


def test_a_step_written_for_polars_gets_polars():
    days = pl.Series(["2020-01-01", "2020-07-01"] * 3).str.to_date()
    table = pl.DataFrame(
        {"id": range(6), "spend": [1.0, 2, 3, 40, 50, 60], "visits": [1, None] * 3, "day": days}
    )
    model = make_pipeline(FunctionTransformer(per_visit), KMeans(2, random_state=0)).fit(table[:5], ids="id")
    model.insert(table[5:])
    model.delete(0)
    assert_predicts_its_labels(pickle.loads(pickle.dumps(model)), table[1:])
    assert model.verify()


def test_wide_sparse_rows_are_labelled_in_blocks():
    X = sparse.random(51_000, 3000, 1e-4, "csr", random_state=np.random.default_rng(0))
    model = KMeans(3, random_state=0).fit(X[:300])
    tracemalloc.start()
    try:
        labels = model.predict(X)
        assert tracemalloc.get_traced_memory()[1] < 2**28  # a quarter of their dense size
    finally:
        tracemalloc.stop()
    some, weights = X[:6000], np.arange(6000) % 3
    assert labels[:6000].tolist() == model.predict(some.toarray()).tolist()
    assert_same_bits(model.transform(some), model.transform(some.toarray()))
    assert model.score(some, None, weights) == pytest.approx(model.score(some.toarray(), None, weights))


def test_threads_that_load_pipelines_leave_the_warnings_as_they_were(tmp_path):
    table = pd.DataFrame(blobs(50), columns=list("abc")).assign(empty=np.nan)
    steps = make_column_transformer((SimpleImputer(), list(table))), StableScaler(), KMeans(2)
    with pytest.warns(UserWarning, match="without any observed values"):
        make_pipeline(*steps).fit(table, ids=range(50)).save(tmp_path / "model")
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda row: kmlib.load(tmp_path / "model").delete(row), range(24)))
        assert warnings.filters == before
