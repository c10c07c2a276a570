"""What the pipeline tests share: a table of people, some pipelines, and an independent record to fit."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import pipeline
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from kmlib.sklearn import KMeans, StableScaler, make_pipeline

NUMBERS = ["age", "spend", "visits"]


def people(n=60, seed=0, first=0, gaps=True):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "customer": [f"c-{i:03}" for i in range(first, first + n)],
            "age": rng.integers(18, 80, n),
            "spend": rng.lognormal(3, 1, n),
            "visits": rng.poisson(3, n).astype(float),
            "town": rng.choice(["Ayr", "Ely", "Rye"], n),
            "plan": pd.Categorical(rng.choice(["free", "paid"], n)),
            "member": rng.random(n) < 0.5,
            "joined": pd.Timestamp("2020-01-01", tz="Europe/Paris")
            + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    if gaps:
        for name in ("spend", "visits", "town"):
            table.loc[rng.random(n) < 0.1, name] = np.nan
    return table


def numbers(*args, **options):
    return people(*args, **options)[["customer", *NUMBERS]]


def k_means(k=3, **options):
    return KMeans(k, random_state=0, **options)


def stable_pipeline(strategy="median", method="standard"):
    return make_pipeline(SimpleImputer(strategy=strategy), StableScaler(method), k_means())


def mixed_pipeline(last=None):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town", "plan", "member"]),
    )
    return make_pipeline(columns, PCA(4), k_means() if last is None else last)


def file_of(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        return (Path(folder) / "model").read_bytes()


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.tobytes() == expected.tobytes()


class Record:
    """A pipeline beside a plain table of the rows that it should hold."""

    def __init__(self, model, table):
        self.unfitted, self.table = clone(model), table
        self.model = model.fit(table, ids="customer")

    def delete(self, ids):
        doomed = self.table["customer"].isin(ids)
        result = self.model.delete(ids)
        assert result.n_rows == doomed.sum()
        self.table = self.table[~doomed]
        return result

    def insert(self, rows):
        self.table = pd.concat([self.table, rows])
        return self.model.insert(rows)

    def update(self, rows):
        self.table = pd.concat([self.table[~self.table["customer"].isin(rows["customer"])], rows])
        return self.model.update(rows)

    def fresh(self):
        with warnings.catch_warnings(action="ignore"):
            return clone(self.unfitted).fit(self.table, ids="customer")

    def check(self):
        fresh = self.fresh()
        assert file_of(self.model) == file_of(fresh)
        assert self.model.ids_.tolist() == self.table["customer"].tolist()
        assert_same_bits(self.model.labels_, fresh.labels_)

    def check_against_scikit_learn(self):
        """The same steps, run by scikit-learn's Pipeline, which shares no code with ours."""
        theirs, X = pipeline.Pipeline(clone(self.unfitted).steps), self.table.drop(columns="customer")
        with warnings.catch_warnings(action="ignore"):
            theirs.fit(X, **{f"{theirs.steps[-1][0]}__ids": self.table["customer"].tolist()})
        assert_same_bits(self.model[-1].cluster_centers_, theirs[-1].cluster_centers_)
        assert_same_bits(self.model.labels_, theirs[-1].labels_)
        probe = pd.concat([X, X[:1].assign(**dict.fromkeys(NUMBERS, np.nan))]) if self.imputes else X
        assert_same_bits(self.model[:-1].transform(probe), theirs[:-1].transform(probe))

    @property
    def imputes(self):
        return any(isinstance(value, SimpleImputer) for value in self.unfitted.get_params().values())
