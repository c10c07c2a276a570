"""Pipelines whose steps scikit-learn has changed.

Run this with `save FOLDER` under one version, and with `check FOLDER` under another.
The files in `upgrades/` were saved by kmlib 0.1.0, under the scikit-learn that their folder names.
"""

import inspect
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import Birch
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import KBinsDiscretizer, MaxAbsScaler, OneHotEncoder

import kmlib
from kmlib.sklearn import KMeans, StableScaler, make_pipeline


def table():
    i = np.arange(40)
    columns = {"age": 20 + 7 * i % 45, "spend": i * i % 31 / 4, "empty": np.nan}
    return pd.DataFrame({"customer": [f"c-{n}" for n in i], **columns, "town": ["Ayr", "Ely"] * 20})


def while_it_lasts(kind, **params):
    return {name: value for name, value in params.items() if name in inspect.signature(kind).parameters}


def cases():
    """For each: the steps, and the columns that they get."""
    numbers, last = ["age", "spend"], KMeans(3, random_state=0)
    remainder = while_it_lasts(ColumnTransformer, force_int_remainder_cols=False)
    columns = ColumnTransformer([("town", OneHotEncoder(), ["town"])], remainder=StableScaler(), **remainder)
    return {
        "columns": ([columns, last], [*numbers, "town"]),
        "birch": ([StableScaler(), Birch(**while_it_lasts(Birch, copy=False))], numbers),
        "constant": ([SimpleImputer(strategy="constant"), last], [*numbers, "empty"]),
        "bins": ([KBinsDiscretizer(encode="ordinal", n_bins=7), last], numbers),
        "pca": ([MaxAbsScaler(), PCA(2), last], numbers),
    }


def save(folder):
    folder.mkdir(parents=True, exist_ok=True)
    labels = {}
    for name, (steps, columns) in cases().items():
        model = clone(make_pipeline(*steps)).fit(table()[["customer", *columns]], ids="customer")
        model.save(folder / f"{name}.kmlib")
        labels[name] = model.labels_.tolist()
    (folder / "labels.json").write_text(json.dumps(labels) + "\n")


def check_one(path):
    """It opens in silence as the model that was saved, and then forgets exactly."""
    with warnings.catch_warnings(action="error"):
        model = kmlib.load(path)
    rows, labels = table()[["customer", *cases()[path.stem][1]]], model.labels_.tolist()
    assert labels == json.loads(path.with_name("labels.json").read_text())[path.stem], path
    assert model.predict(rows).tolist() == labels, path
    assert path.stem == "pca" or model.verify(), path  # its last bits vary with the BLAS
    model.delete("c-3")
    assert model.verify() and "c-3" not in model.ids_, path
    assert model.labels_.tolist() == clone(model).fit(rows.drop(3), ids="customer").labels_.tolist(), path


def check(folder):
    for name in cases():
        check_one(folder / f"{name}.kmlib")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # these steps are chosen for their deprecations
    {"save": save, "check": check}[sys.argv[1]](Path(sys.argv[2]))
