"""Results go stale with the code's behaviour, and one experiment can be measured again."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import pandas as pd
import pytest
from study_support import TINY, files

from kmlib.study import Study, _behaviour, _metrics, _tasks
from kmlib.study._tables import COLUMNS


@pytest.fixture
def other_nmi(monkeypatch):
    """A change of behaviour that shows in some tables only."""
    monkeypatch.setattr(_metrics, "nmi", lambda *arguments: 0.5)
    monkeypatch.setattr(_behaviour, "_outputs", _behaviour.cache(_behaviour._outputs.__wrapped__))


def test_every_fingerprint_rests_on_runs_that_succeed(measured):
    rows = {table: [] for table in COLUMNS if table != "command"}  # it starts processes, and has no probe
    for name in _behaviour._tasks():
        for table, found in _behaviour._outputs(name).items():
            rows[table] += found
    assert all(found and not any(row["error"] for row in found) for found in rows.values())
    assert measured.stale() == []


def test_a_change_of_behaviour_makes_its_tables_stale_and_measuring_again_mends_one(folder, other_nmi):
    shutil.rmtree(folder / "results/runs")  # as in the committed results
    before, stored = files(folder), Study.read(folder / "results")
    assert set(stored.stale()) == {"quality", "quality_after", "sweep"}
    with pytest.raises(ValueError, match=r"behaviour \(quality, quality_after, sweep\)"):
        Study(TINY, folder).results("sweep")

    assert Study(replace(TINY, sweep_deletions=2), folder).measure_again("sweep", progress=False) == ["sweep"]

    assert set(stored.stale()) == {"quality", "quality_after"}
    assert set(stored.results("sweep")["nmi"]) == {0.5} and stored.profile.sweep_deletions == 2
    changed = {name for name in before if before[name] != files(folder)[name]}
    assert changed == {"results/sweep.csv", "results/manifest.json"}
    assert [table for table, origin in stored.manifest["provenance"].items() if origin["again"]] == ["sweep"]


def test_measuring_again_takes_along_the_tables_that_share_runs(folder, monkeypatch):
    monkeypatch.setattr(Study, "_run", lambda *arguments, **options: None)
    changed = Study(TINY, folder).measure_again("trajectory")
    assert {"deletion", "quality", "quality_after", "audit", "lattice"} < set(
        changed
    ) and "sweep" not in changed


def test_measuring_again_refuses_settings_that_other_tables_depend_on(folder):
    with pytest.raises(ValueError, match="differ in settings"):
        Study(replace(TINY, scaling_deletions=2), folder).measure_again("sweep")


AGES = pd.DataFrame({"age": range(20, 60), "visits": [3, 1, 4, 1, 5] * 8})[::-1]


@pytest.mark.parametrize("edited", [AGES.rename(columns={"age": "size"}), AGES + 10, AGES * 2])
def test_a_table_with_other_names_or_units_is_refused_though_it_scales_to_the_same_rows(tmp_path, edited):
    Study(TINY, tmp_path, data=AGES, k=2).results("columns")
    with pytest.raises(ValueError, match="differ in units\\."):
        Study(TINY, tmp_path, data=edited, k=2).results("columns")


def test_a_released_folder_is_whole_but_has_no_fingerprints():
    study = Study.read(Path(__file__).parents[1] / "released/49e4bae/results")
    study.measure_all()
    assert study.stale() and (study.labels, study.requests, study.busy) == ({}, "uniform", False)
    audit = study.results("audit")
    assert set(audit.query("refitted")["method"]) == {"bisecting", "gmm"}


@pytest.mark.parametrize("share, busy", [(0.02, False), (0.5, True)])
def test_a_busy_machine_is_recorded(tmp_path, monkeypatch, share, busy):
    monkeypatch.setattr(_tasks.psutil, "cpu_count", lambda: 4)
    monkeypatch.setattr(_tasks, "_others_cpu_seconds", lambda: 4 * share * perf_counter())
    study = Study(replace(TINY, scaling_rows=(), scaling_features=()), tmp_path)
    study.results("scaling")
    origin = json.loads((tmp_path / "results/manifest.json").read_text())["provenance"]["scaling"]
    assert origin["other_load"] == pytest.approx(share, rel=0.5) and study.busy == busy


@pytest.mark.skipif(sys.platform == "win32", reason="it keeps no account of child processes")
def test_a_command_that_a_run_times_is_not_another_program(monkeypatch):
    monkeypatch.setattr(_tasks.psutil, "cpu_times", lambda: None)  # so only our own share moves the counter
    monkeypatch.setattr(_tasks, "process_time", lambda: 0)
    before = _tasks._others_cpu_seconds()
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.2: pass"], check=True)
    assert before - _tasks._others_cpu_seconds() > 0.15
