"""The exhibits on many clusters and on pipelines, from made-up results whose right values are known."""

from itertools import product

import pandas as pd
import pytest
from invented_study import InventedStudy

from kmlib.report import Report, findings, plots, tables

BASE = {"k": 100, "max_iter": 25, "rows_per_id": 1, "order": "uniform"}
# Replay's milliseconds a request. Our refit takes 100, and scikit-learn's 400.
REPLAY = {("k", 10): 1, ("k", 1000): 50, ("max_iter", 10): 2, ("max_iter", 300): 20}
REPLAY |= {("rows_per_id", 1): 4, ("rows_per_id", 60): 80, ("order", "uniform"): 4, ("order", "seeds"): 25}
# Seconds, loss, refits in 100 requests, and the recovery error.
PIPELINES = {
    "sklearn_pipeline_refit": (0.6, 10.0, 100, 1.0),
    "last_step_only": (0.001, 10.0, 0, 0.0),
    "pipeline_standard": (0.3, 10.0, 100, 1.0),
    "pipeline_stable": (0.01, 10.5, 2, 1.25),
}


def many_clusters():
    for ((axis, setting), ms), seed in product(REPLAY.items(), range(3)):
        for method, cost in {"kmeans": ms, "kmeans_refit": 100, "sklearn_plain_refit": 400}.items():
            yield BASE | {
                axis: setting,
                "axis": axis,
                "dataset": "mnist",
                "n_rows": 60_000,
                "n_features": 64,
                "method": method,
                "seed": seed,
                "mean_seconds": cost * (1 + seed) / 2000,
                "loss": 2.0 if method == "sklearn_plain_refit" else 2.1,
                "projected": method != "kmeans",
                "n_timed": 20,
                "seeds_deleted": 20 if setting == "seeds" else 1,
            }


def pipelines():
    for (method, values), dataset, seed in product(PIPELINES.items(), ("celltype", "gaussian"), range(2)):
        row = dict(zip(("amortized_seconds", "loss", "refits", "recovery_error"), values, strict=True))
        row["amortized_seconds"] *= 2 if (dataset, method) == ("gaussian", "pipeline_stable") else 1
        yield row | {
            "dataset": dataset,
            "method": method,
            "seed": seed,
            "n_timed": 10 if row["refits"] == 100 else 100,  # a way that always refits counts every request
            "unchanged": 0,
            "updated": 100 - row["refits"],
            "projected": method == "sklearn_pipeline_refit",
        }


@pytest.fixture
def study():
    study = InventedStudy(("celltype", "mnist", "gaussian"))
    for name, rows in {"many_clusters": many_clusters(), "pipelines": pipelines()}.items():
        study.tables[name] = pd.DataFrame(rows).assign(error="")
    study.experiments = tuple(study.tables)
    return study


def exhibits(study, topic):
    return [getattr(module, topic)(Report(study)) for module in (plots, tables, findings)]


def test_many_clusters_follow_the_measurements(study):
    plot, table, finding = exhibits(study, "many_clusters")

    assert table.rows[1][:3] == ["Clusters", "1,000", "50.0"]
    assert [cell[:5] for cell in table.rows[1][3:]] == ["2.00×", "8.00×", "+5.0%", "5%"]
    assert table.rows[1][3].endswith("†") and table.rows[-1][-1] == "100%"
    assert "64 principal components" in table.note and "100 clusters, 25 iterations" in table.note
    assert "at best 100×, and at worst 1.25×" in plot.title
    assert list(plot.axes[0].containers[-1].lines[0].get_ydata()) == pytest.approx([1, 50])
    assert "smallest with 60 rows per person, at 1.25×" in finding.markdown
    assert "100× with 10 clusters and 2.00× with 1,000 clusters" in finding.markdown


def test_a_lead_that_one_replicate_lacks_is_not_called_one(study):
    slowest = "method == 'kmeans' and rows_per_id == 60 and seed == 0"
    study.change("many_clusters", slowest, "mean_seconds", 0.055)
    finding = findings.many_clusters(Report(study)).markdown
    assert "With 60 rows per person, replay is not clearly faster than our own refit." in finding


def test_a_case_in_which_replay_loses_is_named(study):
    study.change("many_clusters", "method == 'kmeans' and k == 1000", "mean_seconds", 0.18)
    finding = findings.many_clusters(Report(study)).markdown

    assert "With 1,000 clusters, replay is no faster than our own refit." in finding
    assert "is faster than scikit-learn's refit in every case" in finding


def test_pipelines_follow_the_measurements(study):
    plot, table, finding = exhibits(study, "pipelines")

    assert table.rows[3][1:] == ["kmlib with StableScaler", "10.0", "60.0×†", "2.0%", "10.50", "1.250"]
    assert table.rows[0][4] == "100.0%"
    assert len(table.rows) == 8  # MNIST was not measured
    assert "between 30.0× on Gaussian (synthetic) and 60.0× on Celltype" in plot.title
    assert list(plot.axes[0].lines[-1].get_xdata()) == pytest.approx([10, 20])
    assert "finds the erased row on both data sets" in finding.markdown
    assert finding.markdown.count("no better than guessing on both data sets") == 2
    assert "5.0% higher" in finding.markdown and "leaves out MNIST" in finding.markdown

    study.change("pipelines", "method == 'pipeline_stable' and dataset == 'celltype'", "recovery_error", 0.5)
    assert "guessing on one of the two data sets" in findings.pipelines(Report(study)).markdown


@pytest.mark.parametrize("topic", ["many_clusters", "pipelines"])
@pytest.mark.parametrize("absent", [True, False], ids=["absent", "failed"])
def test_without_results_each_exhibit_says_so(study, topic, absent):
    if absent:
        study.experiments = tuple(name for name in study.tables if name != topic)
    else:
        study.tables[topic]["error"] = "MemoryError"

    assert all("not measured" in exhibit.markdown for exhibit in exhibits(study, topic))


@pytest.mark.parametrize(
    ("topic", "method"), [("many_clusters", "sklearn_plain_refit"), ("pipelines", "sklearn_pipeline_refit")]
)
def test_a_failed_baseline_leaves_gaps_and_no_false_number(study, topic, method):
    study.change(topic, f"method == '{method}'", "error", "MemoryError")
    plot, table, finding = exhibits(study, topic)

    assert plot.png and "–" in table.rows[-1]
    assert "nan" not in f"{plot} {table} {finding}"
