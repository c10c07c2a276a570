"""Nothing that a pipeline holds, saves or shows tells of an erased person."""

import datetime
import io
import pickle
import traceback
import warnings

import numpy as np
import pandas as pd
import pytest
from pipeline_support import (
    NUMBERS,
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
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr

import kmlib
from kmlib.sklearn import StableScaler, make_pipeline


def recovered(model):
    """Standardized columns sum to zero, so the rows that remain give away the one that has gone."""
    sums = np.bincount(model[-1].labels_) @ model[-1].cluster_centers_
    return model[0].inverse_transform([-sums])[0]


@pytest.mark.parametrize("scaler", [StandardScaler, StableScaler])
def test_the_recovery_trick_works_on_scikit_learns_pipeline_and_fails_on_ours(scaler):
    X = np.random.default_rng(0).normal(50, 10, (200, 4))
    theirs = pipeline.make_pipeline(StandardScaler(), kmlib.KMeans(3, random_state=0))
    with kmlib.settings(allow_centred=True):
        theirs.fit(X, kmeans__ids=np.arange(200))[-1].delete(17)
    np.testing.assert_allclose(recovered(theirs), X[17], atol=1e-8)

    guesses = []
    for row in (X[17].copy(), X[17] + 25):
        X[17] = row
        ours = make_pipeline(scaler(), kmlib.KMeans(3, random_state=0)).fit(X, ids=np.arange(200))
        ours.delete(17)
        guesses.append(recovered(ours))
        assert np.abs(guesses[-1] - row).max() > 1
    assert_same_bits(*guesses)


def towns_as_they_are(X):
    return X[["town"]]


@pytest.mark.parametrize("own_code", [False, True])
@pytest.mark.parametrize("dtype", [object, "category", "string[pyarrow]", "string[python]"])
def test_a_lone_category_is_gone_from_the_pipeline_its_pickle_and_its_file(dtype, own_code):
    table = people(gaps=False)
    table.loc[7, "town"] = "Zanzibar"
    table = table.astype({"town": dtype, "customer": dtype})
    encoder = OneHotEncoder()
    first = (
        FunctionTransformer(towns_as_they_are)
        if own_code
        else make_column_transformer(("passthrough", ["town"]))
    )
    model = make_pipeline(first, encoder, k_means(2)).fit(table, ids="customer")
    assert b"Zanzibar" in pickle.dumps(model)
    model.delete("c-007")
    assert encoder.categories_[0].tolist() == ["Ayr", "Ely", "Rye"]
    unused = clone(model).fit(table.drop(7), ids="customer")  # whose dtypes still know the town
    for holder in (model, unused):
        kept = [pickle.dumps(holder), pickle.dumps(holder.rows()), b"" if own_code else file_of(holder)]
        assert not any(secret in content for content in kept for secret in (b"Zanzibar", b"c-007"))


def test_no_dtype_tells_of_the_erased_row():
    lines = [f"p{i},{20 + i},{i % 2 == 0},{i % 3},2020-01-{i + 1:02} 00:00:00.0,\n" for i in range(12)]
    odd = "odd,,,,2020-01-01 00:00:00.000000001,text\n"

    def read(lines):
        text = "id,age,member,floor,joined,note\n" + "".join(lines)
        return pd.read_csv(io.StringIO(text), parse_dates=["joined"])

    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StableScaler()), ["age"]), (OneHotEncoder(), ["member", "floor"])
    )
    model = make_pipeline(columns, k_means())
    clean, tainted = clone(model).fit(read(lines), ids="id"), model.fit(read([*lines, odd]), ids="id")
    assert (read(lines).dtypes != read([*lines, odd]).dtypes).sum() >= 4
    before = file_of(clean)
    clean.insert(read([odd]))
    assert file_of(clean) == file_of(tainted)
    for holder in (clean, tainted):
        holder.delete("odd")
        assert file_of(holder) == before
        assert holder[0].get_feature_names_out()[-1] == "onehotencoder__floor_2"


def test_a_selector_by_dtype_sees_the_callers_dtypes(tmp_path):
    columns = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="integer")),
        (OneHotEncoder(), make_column_selector(dtype_include=["category", "bool"])),
    )
    model = make_pipeline(columns, k_means()).fit(people(), ids="customer")
    model.delete("c-001")
    model.save(tmp_path / "model")
    for holder in (model, kmlib.load(tmp_path / "model")):
        assert [chosen for _, _, chosen in holder[0].transformers_[:2]] == [["age"], ["plan", "member"]]


def derived(X):
    assert X["age"].dtype == np.int64 and X["member"].dtype == bool
    return np.column_stack([X["joined"].dt.year, X["plan"].cat.codes, X["age"] // 10])


def test_the_callers_code_sees_the_callers_dtypes():
    model = make_pipeline(FunctionTransformer(derived), k_means()).fit(people(), ids="customer")
    model.update(people(3, seed=1, first=59))
    assert pickle.loads(pickle.dumps(model)).verify()
    assert_same_bits(model.predict(model.rows()), model.labels_)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_every_kind_of_gap_in_text_is_one_gap(missing):
    towns = pd.Series(["Ayr", "Ayr", "Ely", None, np.nan, pd.NA], dtype=object)
    table = pd.DataFrame({"town": towns, "day": datetime.date(2020, 1, 1)}).rename_axis("id")
    imputer = SimpleImputer(missing_values=missing, strategy="constant", fill_value="none")
    model = make_pipeline(imputer, OneHotEncoder(), k_means(2)).fit(table)
    assert model[1].categories_[0].tolist() == ["Ayr", "Ely", "none"]
    assert_same_bits(model.predict(table), model.labels_)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_scaler_reads_dates_alike_in_any_unit(unit):
    table = people()[["customer", "joined"]]
    table["joined"] = table["joined"].dt.tz_localize(None).dt.as_unit(unit)
    model = make_pipeline(StandardScaler(), k_means()).fit(table, ids="customer")
    assert_same_bits(model.predict(table), model.labels_)


def test_the_callers_own_step_objects_forget_too():
    imputer, scaler, table = SimpleImputer(), StandardScaler(), numbers(gaps=False)
    make_pipeline(make_pipeline(imputer, scaler), k_means()).fit(table, ids="customer").delete("c-000")
    np.testing.assert_allclose([imputer.statistics_, scaler.mean_], [table[NUMBERS][1:].mean()] * 2)

    model = make_pipeline(imputer, StableScaler(), k_means()).fit(table, ids="customer")
    for first in (1, 2):
        model.delete(f"c-00{first - 1}")
        fresh, gaps = SimpleImputer().fit(table[NUMBERS][first:]), table[NUMBERS][:1] * np.nan
        assert_same_bits(imputer.transform(gaps), fresh.transform(gaps))
        assert not (imputer.statistics_ - fresh.statistics_).any()
        assert_same_bits(pickle.loads(pickle.dumps(imputer)).statistics_, fresh.statistics_)


class PlainCentring:
    def fit(self, X, y=None):
        self.mean_ = X.mean()
        return self

    def transform(self, X):
        return X - self.mean_


def test_a_step_that_cannot_be_reset_is_refused_once_it_has_learnt():
    model, table = make_pipeline(PlainCentring(), k_means()), numbers(gaps=False)
    with warnings.catch_warnings(action="error"):
        model.fit(table, ids="customer").delete("c-000")
    assert table[NUMBERS].mean().to_numpy().tobytes() not in pickle.dumps(model)
    with pytest.raises(ValueError, match="PlainCentring has been fitted before"):
        model.fit(table, ids="customer")


def test_no_row_is_cached_on_disk(tmp_path):
    inner = pipeline.make_pipeline(SimpleImputer(), StandardScaler(), memory=str(tmp_path))
    model = make_pipeline(inner, k_means(), memory=str(tmp_path)).fit(numbers(), ids="customer")
    model.delete("c-000")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert model.memory == inner.memory == str(tmp_path)


def test_an_erased_row_is_overwritten_in_memory():
    table = numbers(500, gaps=False)
    model = make_pipeline(StableScaler(), k_means()).fit(table, ids="customer")
    model.delete("c-000")
    store = model._state.rows
    assert table["spend"][0] not in store.table.values and "c-000" not in store.table.ids
    assert store.codes[0] == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_display_holds_a_row_or_an_id():
    table = people().assign(town="Zanzibar", age=4321)
    model = mixed_pipeline(k_means(init=np.full((3, 4), 8765.0) * [[1], [2], [3]])).fit(table, ids="customer")
    shown = repr(model) + estimator_html_repr(model) + str(model._repr_mimebundle_())
    assert "OneHotEncoder" in shown
    assert not any(secret in shown for secret in ("Zanzibar", "c-00", "4321", "8765"))


@pytest.mark.parametrize(
    "act",
    [
        lambda model: model.delete("nobody"),
        lambda model: model.delete(7),
        lambda model: model.rows(["nobody"]),
        lambda model: model.insert(numbers(1, first=900).assign(age=np.inf)),
        lambda model: model.insert(numbers(1, first=900).assign(age="old")),
        lambda model: model.insert(np.ones(3), ids=["a", "b", "c"]),
        lambda model: model[-1].delete("nobody"),
    ],
)
def test_no_error_holds_a_row_or_an_id(act):
    model = stable_pipeline().fit(numbers().assign(age=4321), ids="customer")
    with warnings.catch_warnings(action="error"), pytest.raises((KeyError, ValueError)) as caught:
        act(model)
    text = "".join(traceback.format_exception(caught.value))
    assert "4321" not in text and "c-0" not in text
