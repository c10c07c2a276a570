"""Files, pickles and stores with a history of requests, as a release wrote them.

`python tests/released/stored_cases.py FOLDER` records the installed kmlib. Never record a release twice.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

import kmlib
from kmlib.sklearn import KMeans, StableScaler, make_pipeline

NUMBERS = ["age", "spend"]
CASES = {
    "restarts": lambda: KMeans(3, n_init=4, random_state=0),
    "imputed": lambda: make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StableScaler(), KMeans(3, random_state=0)
    ),
    "encoded": lambda: make_pipeline(
        make_column_transformer((StableScaler(), NUMBERS), (OneHotEncoder(), ["town"])),
        kmlib.KMeans(3, random_state=0),
    ),
}


def fitted(case):
    random = np.random.RandomState(0)  # whose streams never change
    table = pd.DataFrame(random.random_sample((90, 2)), [f"c-{i // 2}" for i in range(90)], NUMBERS)
    if case == "imputed":
        table.iloc[::9, 1] = np.nan
    if case == "encoded":
        table["town"] = ["Ayr", "Ely", "Rye"] * 30
    weights = 1.0 + random.randint(3, size=90)
    return CASES[case]().fit(table.rename_axis("customer"), sample_weight=weights)


def make_requests(writer, model):
    writer.delete(["c-3", "c-40"])
    writer.update(model.rows("c-7").assign(age=0.5))


def record(folder):
    folder.mkdir()
    for case in CASES:
        with kmlib.Store.create(folder / f"{case}.db", model := fitted(case)) as store:
            make_requests(store, store.model)
        make_requests(model, model)
        (folder / f"{case}.pkl").write_bytes(pickle.dumps(model))
        model.save(folder / f"{case}.kmlib")
    for lock in folder.glob(".*.lock"):
        lock.unlink()


if __name__ == "__main__":
    record(Path(sys.argv[1]))
