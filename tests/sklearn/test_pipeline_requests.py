"""A pipeline never guesses who is meant, and its requests are all or nothing."""

import itertools
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pipeline_support import (
    NUMBERS,
    Record,
    assert_same_bits,
    file_of,
    k_means,
    mixed_pipeline,
    numbers,
    people,
    stable_pipeline,
)
from sklearn import pipeline
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import StandardScaler

import kmlib
from kmlib.sklearn import KMeans, StableScaler, make_pipeline


def scaled(scaler=StableScaler):
    return make_pipeline(scaler(), k_means())


def test_integer_ids_in_a_named_index_are_not_positions():
    table = numbers(gaps=False)[NUMBERS].set_axis(pd.Index(np.arange(60)[::-1], name="customer"))
    model = scaled().fit(table)
    model.delete(3)
    assert_same_bits(model.rows().to_numpy(), table.drop(3).to_numpy())
    assert model.id_column_ == model.rows().index.name == "customer"


def test_a_column_and_an_index_give_one_file():
    table = numbers()
    by_index, by_name = (
        stable_pipeline().fit(table.set_index("customer"), ids=i) for i in (None, "customer")
    )
    assert file_of(stable_pipeline().fit(table, ids="customer")) == file_of(by_index) == file_of(by_name)


@pytest.mark.parametrize("form", [lambda X: X, np.asarray, lambda X: X.set_axis(np.arange(60) + 1000)])
def test_without_ids_it_fits_and_refuses_requests(form):
    X = form(numbers(gaps=False)[NUMBERS])
    model = scaled().fit(X)
    assert_same_bits(model.predict(X), model.labels_)
    assert model.verify() and len(model.rows()) == 60
    for request in (lambda: model.delete(1), lambda: model.insert(X[:1], ids=[99]), lambda: model.rows(1)):
        with pytest.raises(ValueError, match=r"fit\(X, ids='customer'\)"):
            request()


@pytest.mark.parametrize("index", [None, "order"])
def test_new_rows_are_not_named_by_any_other_index(index):
    model = stable_pipeline().fit(numbers(), ids="customer")
    with pytest.raises(ValueError, match="named 'customer'"):
        model.update(numbers(1)[NUMBERS].set_axis(pd.Index(["c-001"], name=index)))


@pytest.mark.parametrize("ids", [0, np.int64(0), None])
def test_an_id_column_that_is_named_by_a_number_is_not_taken_for_an_id(ids):
    table = pd.DataFrame({0: range(10), 1: np.arange(10.0) ** 2})  # as read from a file without a header
    model = scaled().fit(table, ids=0)
    model.update(pd.DataFrame({0: [7], 1: [0.5]}), ids=ids)
    assert model.rows([0, 7])[1].to_dict() == {0: 0.0, 7: 0.5}
    model.update(pd.DataFrame({1: [2.5]}), ids=0)
    assert model.rows(0)[1].tolist() == [2.5]


@pytest.mark.parametrize("nested", [False, True])
def test_no_step_takes_a_request_of_its_own(nested):
    inner = kmlib.KMeans(4, random_state=0)
    steps = [pipeline.make_pipeline(StandardScaler(), inner)] if nested else [inner, k_means()]
    model = make_pipeline(*steps).fit(numbers(gaps=False), ids="customer")
    for id_ in ("c-001", "c-002"):
        with pytest.raises(ValueError, match="Make the request to the pipeline"):
            inner.delete(7)
        model.delete(id_)
    assert len(inner.ids_) == 58 and model.verify()


@pytest.mark.parametrize("last", ["passthrough", None, "frozen"])
def test_a_last_step_that_is_never_fitted_is_not_asked(last):
    X = np.random.default_rng(0).random((20, 2))
    other = kmlib.KMeans(2, random_state=0).fit(X)
    model = make_pipeline(StandardScaler(), FrozenEstimator(other) if last == "frozen" else last)
    assert model.fit(X, ids=np.arange(20)).delete(3).n_rows == 1
    assert_same_bits(model[0].mean_, StandardScaler().fit(np.delete(X, 3, axis=0)).mean_)
    assert len(other.ids_) == 20 and model.verify()


def test_a_nested_pipeline_gives_up_the_rows_of_its_own_fit():
    table = numbers(gaps=False)
    inner = scaled().fit(table, ids="customer")
    model = make_pipeline(pipeline.make_union(inner, StandardScaler()), k_means()).fit(table, ids="customer")
    model.delete("c-001")
    assert b"c-001" not in pickle.dumps(inner)
    assert_same_bits(model.predict(model.rows()), model.labels_)


def test_columns_are_matched_by_name():
    record, rows = Record(mixed_pipeline(), people()), people(2, first=70)
    record.model.insert(rows[rows.columns[::-1]])
    record.table = pd.concat([record.table, rows])
    record.check()


def test_rows_gives_what_was_passed():
    table = people()
    model = mixed_pipeline().fit(table, ids="customer")
    rows = model.rows(["c-009", "c-002"])
    expected = table.set_index("customer").iloc[[2, 9]].drop(columns="joined")  # which no step reads
    assert rows.to_dict("index").keys() == {"c-002", "c-009"}
    pd.testing.assert_frame_equal(rows.astype(expected.dtypes), expected, check_index_type=False)
    rows.iloc[0, 0], table.loc[3, "age"] = -1, -1
    assert model.verify() and model.rows()["age"].min() > 0


@pytest.mark.parametrize("scaler", [StableScaler, StandardScaler])
@pytest.mark.parametrize(
    ("act", "error", "words"),
    [
        (lambda m: m.delete(["c-001", "nobody"]), KeyError, "nobody"),
        (lambda m: m.delete(1), KeyError, "ids are strings"),
        (lambda m: m.delete("c-001", missing="skip"), ValueError, "missing must be"),
        (lambda m: m.delete(m.ids_[2:]), ValueError, "fewer than n_clusters"),
        (lambda m: m.delete(m.ids_), ValueError, "no rows"),
        (lambda m: m.insert(np.ones((1, 3)), ids=[5]), ValueError, "ids are strings"),
        (lambda m: m.insert(np.ones((1, 2)), ids=["a"]), ValueError, "2 columns"),
        (lambda m: m.insert(np.ones((2, 3)), ids=["a"]), ValueError, "one id for each"),
        (lambda m: m.insert(numbers(1).drop(columns="age")), ValueError, r"Missing: \['age'\]"),
        (lambda m: m.update(numbers(1).assign(age=np.nan)), ValueError, "NaN"),
        (lambda m: m.update(numbers(1).assign(age=np.inf)), ValueError, "infinity"),
        (lambda m: m.update(numbers(1), sample_weight=[-1]), ValueError, "negative"),
        (lambda m: m.update(numbers(1), weight=[1]), ValueError, "no fit parameter"),
        (lambda m: m[-1].delete("c-001"), ValueError, "Make the request to the pipeline"),
        (lambda m: m[-1].insert(np.ones((1, 3)), ids=["a"]), ValueError, "Make the request to the pipeline"),
        (lambda m: m[1:].delete("c-001"), NotFittedError, "as a whole"),
        (lambda m: m.fit(numbers(2), ids="customer"), ValueError, "fewer than n_clusters"),
        (lambda m: m.fit(numbers(), ids="name"), ValueError, "must name one column"),
    ],
)
def test_a_refused_request_changes_nothing(scaler, act, error, words):
    record = Record(scaled(scaler), numbers(gaps=False))
    with pytest.raises(error, match=words):
        act(record.model)
    record.check()
    record.delete(["c-001"])
    record.check()


def test_unknown_ids_can_be_ignored_and_empty_requests_do_nothing():
    model = stable_pipeline().fit(numbers(), ids="customer")
    assert model.delete(["c-001", "nobody"], missing="ignore")[:2] == (1, ("nobody",))
    assert model.delete([]) == (0, (), "unchanged")
    assert model.insert(numbers()[:0]) == (0, 0, "unchanged")


@pytest.mark.parametrize("scaler", [StableScaler, StandardScaler])
def test_a_refit_that_fails_changes_nothing(scaler, monkeypatch):
    record = Record(scaled(scaler), numbers(gaps=False))
    labels = record.model.labels_

    def fail(*args):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(KMeans, "_train", fail)
        with pytest.raises(MemoryError):
            record.model.update(numbers(1, gaps=False).assign(spend=1e9))
        assert_same_bits(record.model.predict(record.table), labels)
    assert 1e9 not in record.model._state.rows.table.values
    record.check()
    record.delete(["c-002"])
    record.check()


def interrupted_at(line, request):
    """Run a request with Ctrl-C at the given line of the state's own files. False if it ended before."""
    count = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("_state.py", "_roster.py", "_raw_rows.py", "_mirrors.py")):
            return None
        inside = frame.f_code.co_name.startswith(("<", "leaves", "in_turn", "_current", "rows", "settle"))
        if event == "line" and not inside and next(count) == line:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        request()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize(
    ("scaler", "shift"), [(StableScaler, 0.01), (StableScaler, 1e6), (StandardScaler, 0.01)]
)
def test_an_interrupt_leaves_the_fit_from_before_or_after(scaler, shift):
    X = np.random.default_rng(0).normal(size=(40, 2))
    fit = lambda: scaled(scaler).fit(X, ids=np.arange(40))  # noqa: E731
    after = scaled(scaler).fit(np.vstack([X[1:], X[:1] + shift]), ids=[*range(1, 40), 0])
    states, seen = {fit().ids_[0]: fit(), after.ids_[0]: after}, set()
    for line in itertools.count():
        model = fit()
        if not interrupted_at(line, lambda model=model: model.update(X[:1] + shift, ids=[0])):
            break
        expected = states[model.ids_[0]]
        seen.add(model.ids_[0])
        assert_same_bits(model.transform(X), expected.transform(X))
        model.delete(5)
        assert model.verify()
    assert len(seen) == 2


@pytest.mark.parametrize("scaler", [StableScaler, StandardScaler])
def test_threads_take_turns(scaler):
    record = Record(scaled(scaler), numbers(120, gaps=False))
    model, ids = record.model, record.table["customer"].tolist()

    def work(id_):
        model.delete(id_)
        return model.verify() and len(model.predict(record.table))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, ids[:24])) == {120}
    record.table = record.table[24:]
    record.check()


@pytest.mark.parametrize("step", [0, 1])
def test_a_step_fitted_from_outside_is_taken_back_with_a_warning(step):
    record = Record(scaled(), numbers(gaps=False))
    outsider = record.model[step].fit(record.table[NUMBERS] * 100 if step == 0 else np.eye(3))
    with pytest.warns(UserWarning, match="fitted apart"):
        assert_same_bits(record.model.predict(record.table), record.fresh().labels_)
    assert record.model[step] is not outsider
    record.delete(["c-001"])
    record.check()


def test_a_scaler_shared_by_pipelines_with_the_same_rows_is_harmless():
    scaler, table = StandardScaler(), numbers(gaps=False)
    first, second = (Record(make_pipeline(scaler, k_means(k)), table) for k in (2, 3))
    with warnings.catch_warnings(action="error"):
        first.delete(["c-001"])
        second.model[:-1].fit_transform(table[NUMBERS])
        second.delete(["c-002"])
    for record in (first, second):
        record.check_against_scikit_learn()


def test_a_replaced_step_needs_a_new_fit():
    model = scaled().fit(numbers(gaps=False), ids="customer")
    model.set_params(stablescaler=StandardScaler())
    with pytest.raises(NotFittedError, match="replaced"):
        model.delete("c-001")


def test_parameters_set_after_the_fit_wait_for_the_next():
    record = Record(scaled(StandardScaler), numbers(gaps=False))
    record.model.set_params(kmeans__n_clusters=5)
    record.delete(["c-001"])
    record.check()
    assert clone(record.model)[-1].n_clusters == 5
