"""The options of `kmlib fit` as a pipeline, and back. The file holds nothing else, so its steps must tell."""

import csv
import io
import shlex
from typing import Any

import pandas as pd
from sklearn.impute import SimpleImputer

from ...sklearn import KMeans, Pipeline, StableScaler
from .._messages import counted, stage


def build(k: int, seed: int, scale: str, missing: str) -> Pipeline:
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    steps = [(f"kmlib_fit_{missing}", fill if missing == "median" else "passthrough")]
    steps += [] if scale == "none" else [("scale", StableScaler(method=scale))]
    return Pipeline([*steps, ("cluster", KMeans(k, random_state=seed))])


def fit_rows(model: Pipeline, rows: pd.DataFrame) -> None:
    """The rows come `in_order_of_ids`, so that the file does not depend on where a table keeps a row."""
    if len(rows) < (k := model[-1].n_clusters):
        raise ValueError(f"The model would have {counted(len(rows), 'row')}, too few for {k} clusters.")
    stage(f"Fitting {counted(len(rows), 'row')}")
    model.fit(rows)


def missing_rule(model: Any) -> str | None:
    """The model's --missing, or None if `kmlib fit` did not make it."""
    first = model.steps[0][0] if isinstance(model, Pipeline) else ""
    return next((rule for rule in ("refuse", "drop", "median") if first == f"kmlib_fit_{rule}"), None)


def fit_options(model: Any) -> str | None:
    """The options with which `kmlib fit` writes this model from its rows, whatever else the table holds."""
    if (missing := missing_rule(model)) is None:
        return None
    columns = io.StringIO()
    csv.writer(columns).writerow(model.feature_names_in_)
    options = {
        "id": model.id_column_,
        "k": model[-1].n_clusters,
        "seed": model[-1].random_state,
        "scale": model["scale"].method if "scale" in model.named_steps else "none",
        "missing": missing,
        "columns": columns.getvalue().removesuffix("\r\n"),
    }
    return " ".join(f"--{name}={shlex.quote(str(value))}" for name, value in options.items())
