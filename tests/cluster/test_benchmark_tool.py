"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import re

import numpy as np
import pandas as pd
import pytest
from cluster_support import blobs

from benchmarks import __main__ as command
from benchmarks import peers, streams, tables
from benchmarks.cases import Case
from benchmarks.store import Store
from kmlib import KMeans


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(command, "load_case", lambda _: Case("Toy (generated)", blobs(1000), 3))
    monkeypatch.setattr("kmlib.study._clock._TURN_SECONDS", 0)
    monkeypatch.setattr("kmlib.study._clock._ROUNDS", 1)
    monkeypatch.setattr("kmlib.study._clock.sleep", lambda _: None)


def test_a_run_is_stored_shown_and_resumed(toy, tmp_path, capsys):
    sections = [name for name, section in command.SECTIONS.items() if section.cases is not command.GENERATED]
    arguments = [*sections, "--sets", "mnist", "--budget", "0", "--out", str(tmp_path)]
    command.main(arguments)
    first = capsys.readouterr()
    assert sorted(path.stem for path in tmp_path.iterdir()) == sorted(sections)
    assert "Toy (generated)" in first.out and "(partly projected)" in first.out and "nan" not in first.out
    command.main(arguments)
    assert capsys.readouterr() == (first.out, "")


def test_a_failure_is_reported_and_does_not_end_the_run(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(command.SECTIONS, "fit", command.Section(lambda *_: 1 / 0, tables.fit))
    with pytest.raises(SystemExit, match="fit: mnist"):
        command.main(["fit", "file", "--sets", "mnist", "--budget", "0", "--out", str(tmp_path)])
    assert [path.name for path in tmp_path.iterdir()] == ["file.csv"]


def test_the_speed_up_is_over_the_fastest_peer_and_beside_its_loss():
    times = {"kmlib": [1, 1], "sklearn": [8, 3], "faiss": [9, 1.125], "read": [0.1, 0.1]}
    rows = pd.DataFrame({f"{name}_seconds": values for name, values in times.items()})
    text = tables.fit(rows.assign(title=["A", "B"], n_iter=10, kmlib_loss=5, sklearn_loss=6, faiss_loss=7))
    assert "| 8x | 5 / 6 |" in text and "| 1.12x | 5 / 7 |" in text and "3x as a geometric mean" in text


def test_every_library_is_scored_by_its_nearest_centres():
    assert peers.loss(np.array([[0.0], [3], [10]]), np.array([[1.0], [7]])) == 1 + 4 + 9


def test_a_projection_counts_the_fit_and_the_first_request_once(monkeypatch):
    clock = iter([20.0, *[1.0] * 4])
    monkeypatch.setattr(streams, "seconds", lambda function, *args: (function(*args), 50.0)[1])
    monkeypatch.setattr(streams, "timed", lambda function, *args: (function(*args), next(clock)))
    row = streams.stream(KMeans(3, random_state=0), blobs(2000), range(1000), budget=0)
    assert (row["n_timed"], row["amortized_seconds"]) == (5, pytest.approx((50 + 20 + 999) / 1000))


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


def test_the_page_shows_the_stored_measurements():
    page = (command.ROOT / "docs" / "speed.md").read_text("utf-8")
    shown = [name for name in command.SECTIONS if name in re.findall(r"<!-- bench:(\w+) -->", page)]
    assert set(command.SECTIONS) - set(shown) == {"deletion", "defaults"}
    assert page == command.fill_page(page, command.render(Store(command.ROOT / "data" / "benchmarks"), shown))
