"""A researcher's method, stream and data, through public names alone."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import MiniBatchKMeans
from study_support import TINY, blobs

from kmlib import KMeans
from kmlib.study import Method, Study

X = blobs(120)[0]
SMALL = replace(TINY, n_deletions=10, refit_seconds=1e-9)


class Lazy:
    """Drops the row, and keeps the centres."""

    def __init__(self, k, **parameters):
        self.model = KMeans(k, **parameters)

    def fit(self, X, ids):
        self.model.fit(X, ids=ids)
        self.ids, self.cluster_centers_, self.labels_ = ids, self.model.cluster_centers_, self.model.labels_

    def delete(self, id):
        self.labels_, self.ids = self.labels_[self.ids != id], self.ids[self.ids != id]


def study(folder, **arguments):
    return Study(SMALL, folder, **{"data": X, "k": 3} | arguments)


def test_own_methods_are_scored_timed_and_audited_and_an_inexact_one_is_caught(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    example = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)^study = ", manual, re.DOTALL | re.MULTILINE)[1], example)
    methods = example["methods"] | {
        "lazy": Method(Lazy, label="Lazy"),
        "lazy_refit": Method(Lazy, always_refits=True),
        "minibatch": Method(MiniBatchKMeans, deletes=False, takes_ids=False, peer=True),
    }
    study(tmp_path, methods=methods, requests="outliers").measure_all(progress=False)

    stored = Study.read(tmp_path / "results")
    audit = stored.results("audit").groupby("method")["exact"]
    assert audit.all()[["seeds_only", "kmeans"]].all() and not audit.any()[["lazy", "lazy_refit"]].any()
    assert stored.results("deletion").query("method == 'minibatch'")["projected"].any()
    for table, column in [("quality", "loss"), ("trajectory", "amortized_seconds")]:
        assert (stored.results(table).groupby("method")[column].min()[list(methods)] > 0).all()
    assert (stored.labels["lazy"], stored.labels["minibatch"]) == ("Lazy", "minibatch")
    assert stored.requests == "outliers"

    model = example["SeedsOnly"](3, 10, 0).fit(X, np.arange(120))
    for id_ in [*model.chosen, *range(50)]:
        model.delete(id_)
    kept = np.setdiff1d(np.arange(120), model.erased)
    assert model.chosen == example["SeedsOnly"](3, 10, 0).fit(X[kept], kept).chosen


NOTEBOOK = """
from functools import cache
STEP = 0.5
@cache
def shrink(value):
    return value * STEP  # a comment
class Base:
    @property
    def labels_(self):
        return [0]
class Mine(Base):
    def delete(self, id, rate=1):
        return [shrink(x) for x in {"a", "b"}]
"""


def defined(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return {"mine": Method(names["Mine"])}


@pytest.mark.parametrize("edit", [("0.5", "0.6"), ("value *", "value +"), ("[0]", "[1]"), ("=1", "=2")])
def test_a_folder_is_refused_once_any_code_behind_a_method_changes(tmp_path, edit):
    first = study(tmp_path, methods=defined(NOTEBOOK)).manifest
    assert (
        study(tmp_path, methods=defined("\n\n" + NOTEBOOK.replace("a comment", "reworded"))).manifest == first
    )
    with pytest.raises(ValueError, match="the code of mine has changed"):
        study(tmp_path, methods=defined(NOTEBOOK.replace(*edit))).results("quality")


@pytest.mark.parametrize(
    "then, now, reason",
    [
        ({}, {"requests": "seeds"}, "measured with uniform, now seeds"),
        ({"requests": lambda X, ids, _: ids}, {"requests": lambda X, ids, _: ids[::-1]}, "code of <lambda>"),
        ({"methods": {"lazy": Method(Lazy)}}, {}, "measured with lazy, now none added"),
        (*({"methods": {"a": Method(partial(KMeans, tol=tol))}} for tol in (0, 1)), "the code of a"),
    ],
)
def test_another_stream_or_method_is_refused_with_the_reason(tmp_path, then, now, reason):
    assert study(tmp_path, **then).manifest == study(tmp_path, **then).manifest
    with pytest.raises(ValueError, match=reason):
        study(tmp_path, **now).results("quality")


@pytest.mark.parametrize(
    "mistake, message",
    [
        ({"requests": "worst"}, "requests must be one of uniform, outliers, cluster, seeds"),
        ({"requests": lambda X, ids, seed: [0] * 50}, "10 distinct ids of the data, but gave 1"),
        ({"requests": lambda X, ids, seed: ids + 500}, "but gave 0"),
        ({"methods": {"kmeans": Method(Lazy)}}, "already has a method"),
        ({"methods": {"../up": Method(Lazy)}}, "lower-case letters"),
        ({"methods": {"lazy": Lazy}}, "must be a Method"),
        ({"methods": [Method(Lazy)]}, "must map names"),
    ],
)
def test_mistakes_in_methods_and_streams_are_named_before_anything_is_written(tmp_path, mistake, message):
    with pytest.raises(ValueError, match=message):
        study(tmp_path, **mistake).measure_all()
    assert not list(tmp_path.iterdir())


def test_a_frame_takes_the_readers_options_and_numpy_numbers(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(who=np.arange(120) // 2)
    frame.loc[5, "a"] = np.nan
    options = {"data": frame, "k": np.int64(3), "id": "who", "exclude": ("c",), "missing": "drop"}
    for _ in range(2):
        (facts,) = study(tmp_path, **options).results("datasets").itertuples()
    assert (facts.n_rows, facts.n_features, facts.n_ids, facts.k) == (119, 2, 60, 3)
    assert Study.read(tmp_path / "results").manifest["own_table"]["exclude"] == ["c"]
