"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import numpy as np
import pandas as pd
import pytest
from cluster_support import blobs

from benchmarks import __main__ as command
from benchmarks import tables, timing
from benchmarks.cases import Case
from benchmarks.store import Store
from kmlib import KMeans


def test_a_run_is_stored_shown_and_resumed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "load_case", lambda _: Case("Toy (generated)", blobs(2000), 3))
    sections = [name for name, section in command.SECTIONS.items() if "celltype" in section.sets]
    arguments = [*sections, "--sets", "celltype", "--budget", "0", "--out", str(tmp_path)]
    command.main(arguments)
    first = capsys.readouterr()
    assert sorted(path.stem for path in tmp_path.iterdir()) == sorted(sections)
    assert "Toy (generated)" in first.out and "(partly projected)" in first.out
    command.main(arguments)
    assert capsys.readouterr() == (first.out, "")


def test_the_speed_up_is_over_the_fastest_peer_and_a_miss_is_shown():
    times = {"kmlib": [1, 1], "sklearn": [8, 3], "faiss": [9, 1.125], "read": [0.1, 0.1]}
    rows = pd.DataFrame({f"{name}_seconds": values for name, values in times.items()})
    _, (mean, worst) = tables.fit(rows.assign(title=["A", "B"], n_iter=10))
    assert mean.cells()[1:] == ["at least 2x", "3x", "met"]
    assert worst.cells()[1:] == ["at least 1.2x", "1.12x", "**missed**"]


def test_a_projection_counts_the_fit_and_the_first_request_once(monkeypatch):
    clock = iter([50.0, 20.0, *[1.0] * 9])
    monkeypatch.setattr(timing, "seconds", lambda function, *args: (function(*args), next(clock))[1])
    row = timing.stream(KMeans(3, random_state=0), blobs(2000), seed=0, budget=0)
    assert (row["n_timed"], row["amortized_seconds"]) == (10, pytest.approx((50 + 20 + 999) / 1000))


def test_rows_of_two_machines_are_never_mixed(tmp_path):
    here, elsewhere = Store(tmp_path), Store(tmp_path)
    elsewhere.stamp["processor"] = "another"
    elsewhere.replace("fit", "mnist", [{"kmlib_seconds": np.pi}])
    assert elsewhere.has("fit", "mnist") and not here.has("fit", "mnist")
    here.replace("fit", "gaussian", [{"kmlib_seconds": 1.0}])
    assert here.read("fit").set.tolist() == ["gaussian"]


def test_only_the_text_between_markers_is_rewritten():
    page = "Before\n<!-- bench:fit -->old<!-- /bench -->\nAfter"
    assert command.fill_page(page, {"fit": "new \\*"}) == page.replace("old", "\n\nnew \\*\n\n")
