"""A researcher's method, stream and data, through public names alone."""

import random
import re
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from types import ModuleType, SimpleNamespace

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
from functools import cache, wraps
STEP = 0.5
def times(factor):
    return lambda function: wraps(function)(lambda value: factor * function(value))
@cache
@times(3)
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


@pytest.mark.parametrize(
    "edit", [("0.5", "0.6"), ("value *", "value +"), ("[0]", "[1]"), ("=1", "=2"), ("(3)", "(4)")]
)
def test_a_folder_is_refused_once_any_code_behind_a_method_changes(tmp_path, edit):
    first = study(tmp_path, methods=defined(NOTEBOOK)).manifest
    assert (
        study(tmp_path, methods=defined("\n\n" + NOTEBOOK.replace("a comment", "reworded"))).manifest == first
    )
    with pytest.raises(ValueError, match=r"differ in methods \(mine\)"):
        study(tmp_path, methods=defined(NOTEBOOK.replace(*edit))).results("quality")


def reading_a_submodule(value):
    package = ModuleType("lab")
    package.tools = ModuleType("lab.tools")
    package.tools.STEP, package.tools.lab = value, package
    return eval("lambda: lab.tools.lab.tools.STEP", {"lab": package})


@pytest.mark.parametrize(
    "setting",
    [
        lambda n: SimpleNamespace(step=n),
        lambda n: MiniBatchKMeans(tol=n),
        lambda n: pd.DataFrame({"town": ["Ely", "York"][n]}, index=[0]),
        lambda n: deque([n]),
        lambda n: re.compile(str(n)),
        [min, max].__getitem__,
        [np.minimum, np.maximum].__getitem__,
        reading_a_submodule,
    ],
)
def test_a_folder_is_refused_once_an_object_behind_a_method_changes(tmp_path, setting):
    def manifest(n):
        unstable = {"lock": Lock(), "draw": random.random, "generator": np.random.default_rng()}
        return study(
            tmp_path, methods={"mine": Method(partial(Lazy, setting=setting(n), **unstable))}
        ).manifest

    assert manifest(0) == manifest(0)
    with pytest.raises(ValueError, match=r"differ in methods \(mine\)"):
        manifest(1)


def test_a_method_that_overwrites_its_rows_spoils_no_other_run(tmp_path):
    class Overwriting(Lazy):
        def fit(self, X, ids):
            X *= 2
            ids += 1
            super().fit(X, ids - 1)

    plain = study(tmp_path / "plain").results("convergence")
    spoiling = study(tmp_path / "spoiling", methods={"mine": Method(Overwriting)})
    spoiling.results("quality")
    pd.testing.assert_frame_equal(spoiling.results("convergence"), plain)


@pytest.mark.parametrize(
    "then, now, reason",
    [
        ({}, {"requests": "seeds"}, "requests (name)"),
        ({"requests": lambda X, ids, _: ids}, {"requests": lambda X, ids, _: ids[::-1]}, "requests (code)"),
        ({"methods": {"lazy": Method(Lazy)}}, {}, "methods (lazy)"),
        (*({"methods": {"a": Method(partial(KMeans, tol=tol))}} for tol in (0, 1)), "methods (a)"),
    ],
)
def test_another_stream_or_method_is_refused_with_the_reason(tmp_path, then, now, reason):
    assert study(tmp_path, **then).manifest == study(tmp_path, **then).manifest
    with pytest.raises(ValueError, match=re.escape(reason)):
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
