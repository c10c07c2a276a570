"""Verdicts, recommendations and sentences follow the measurements, whichever way those fall."""

import copy
import re

import pytest
from invented_study import InventedStudy

from kmlib.report import Report, findings, tables
from kmlib.report._analysis import _published as published
from kmlib.report._analysis import _verdicts
from kmlib.report._analysis._methods import AS_PUBLISHED
from kmlib.report._analysis._verdicts import CLAIMS

PAPER_RUN = InventedStudy()
PAPER_PROCEDURES = "method in ('qkmeans_paper', 'dckmeans_paper')"
VARIANTS = "method in ('qkmeans', 'dckmeans')"


@pytest.fixture
def study():
    return copy.deepcopy(PAPER_RUN)


def verdict(study, key):
    return _verdicts.verdict(Report(study), key)


def by(factor):
    return lambda old: old * factor


def with_published_values(study):
    """Give the study the times and scores that the two publications print."""
    for cell in published.cells().query("mean != ''").itertuples():
        if cell.dataset not in ("celltype", "covtype", "mnist", "gaussian"):
            continue
        where, value = f"dataset == '{cell.dataset}' and ", float(cell.mean)
        if (cell.source, cell.table) in ((published.PAPER, "4"), (published.REPORT, "2")):
            requests = 1000 if cell.source == published.PAPER else 10
            where += f"method == '{AS_PUBLISHED[cell.method]}' and n_deletions == {requests}"
            study.change("deletion", where, "amortized_seconds", value).change(
                "deletion", where, "distances", value
            )
        elif (cell.source, cell.table) in ((published.PAPER, "1"), (published.PAPER, "3")):
            where += f"method == '{cell.method}' and max_iter == {300 if cell.method == 'kmeans' else 10}"
            study.change("quality", where, "loss" if cell.table == "1" else "nmi", value)
    return study


AS_PRINTED = with_published_values(copy.deepcopy(PAPER_RUN))
# For each claim, a run that passes its rule and a change that fails it.
FAILURES = {
    "exact": (PAPER_RUN, "audit", "method == 'dckmeans' and dataset == 'botnet'", "exact", False),
    "timed": (AS_PRINTED, "deletion", PAPER_PROCEDURES, "amortized_seconds", by(2.1)),
    "counted": (AS_PRINTED, "deletion", PAPER_PROCEDURES, "distances", by(2.1)),
    "dimensions": (
        AS_PRINTED,
        "deletion",
        "method == 'qkmeans_paper' and dataset == 'mnist'",
        "amortized_seconds",
        0.001,
    ),
    "similar": (AS_PRINTED, "quality", VARIANTS, "nmi", by(0.5)),
    "ratios": (AS_PRINTED, "quality", VARIANTS, "loss", by(2)),
    "lasting": (PAPER_RUN, "quality_after", "n_deletions == 100", "loss", by(1.06)),
    "baseline": (PAPER_RUN, "quality", "dataset != 'celltype'", "loss", by(0.94)),
    "twenty": (PAPER_RUN, "quality", "max_iter == 300", "loss", by(0.97)),
    "best": (PAPER_RUN, "quality", "method == 'gmm'", "nmi", by(1.2)),
    "ten": (AS_PRINTED, "deletion", PAPER_PROCEDURES, "amortized_seconds", by(2.1)),
}


@pytest.mark.parametrize("key", [claim.key for claim in CLAIMS if claim.key != "faster"])
def test_every_rule_can_pass_and_fail_and_published_values_pass(key):
    study, *change = FAILURES[key]
    assert verdict(study, key).outcome == "reproduced"
    assert verdict(copy.deepcopy(study).change(*change), key).outcome in (
        "partly reproduced",
        "not reproduced",
    )


def test_the_share_of_failing_cases_sets_the_verdict():
    study, outcomes = copy.deepcopy(AS_PRINTED), []
    for dataset in ("celltype", "covtype", "mnist"):
        study.change("deletion", f"{PAPER_PROCEDURES} and dataset == '{dataset}'", "amortized_seconds", by(3))
        outcomes.append(verdict(study, "timed").outcome)
    assert outcomes == ["partly reproduced", "partly reproduced", "not reproduced"]
    assert verdict(study, "counted").outcome == "reproduced"


def test_noisy_seeds_do_not_excuse_a_run_that_stops_short(study):
    study.change("quality", "seed == 0", "loss", by(1.5))
    outcomes = [
        verdict(study.change("quality", "max_iter == 300", "loss", by(factor)), "twenty").outcome
        for factor in (0.9995, 0.995, 0.99)
    ]
    assert outcomes == ["reproduced", "partly reproduced", "not reproduced"]


def test_only_the_papers_own_exceptions_to_similar_quality_are_excused():
    study = copy.deepcopy(AS_PRINTED)
    assert "own tables show all four exceptions" in verdict(study, "similar").evidence
    study.change("quality", "method == 'qkmeans' and dataset == 'mnist'", "loss", 1.0)
    study.change("quality", "method == 'qkmeans' and dataset == 'covtype'", "loss", 1.2)
    assert verdict(study, "similar").outcome == "partly reproduced"


def test_dc_is_not_steady_if_it_varies_nearly_as_much_as_q():
    study = copy.deepcopy(AS_PRINTED)
    study.change(
        "deletion", "method == 'dckmeans_paper' and dataset == 'mnist'", "amortized_seconds", by(150)
    )
    found = verdict(study, "dimensions")
    assert found.outcome == "partly reproduced" and "204× its lowest, and Q's is 238×" in found.evidence


def test_a_loss_ratio_is_held_to_the_published_spread():
    study = copy.deepcopy(AS_PRINTED)
    study.change("quality", "method == 'dckmeans' and dataset == 'mnist'", "loss", 1.0)
    assert "For DC on MNIST it is 1.000, against 1.014" in verdict(study, "ratios").evidence


def test_a_rivals_unclear_lead_is_shown(study):
    study.change("quality", "method == 'gmm' and dataset == 'mnist' and seed == 0", "nmi", by(1.2))
    found = verdict(study, "best")
    assert found.outcome == "reproduced" and "In one of the cases that pass, a rival leads" in found.evidence


def test_a_failed_run_neither_passes_a_case_nor_fails_it():
    found = verdict(copy.deepcopy(AS_PRINTED).fail("method == 'qkmeans' and dataset == 'mnist'"), "ratios")
    assert (
        found.outcome == "partly reproduced"
        and "all seven cases. Another one could not be measured" in found.evidence
    )


def test_quality_is_judged_at_its_worst_point_and_not_at_the_end(study):
    study.change(
        "quality_after",
        "n_deletions == 100 and method == 'dckmeans' and dataset == 'celltype'",
        "loss",
        by(1.115),
    )
    holds = verdict(study, "lasting")
    assert holds.outcome == "partly reproduced"
    assert "11.5% higher after 100 requests (about the same at" in holds.evidence
    assert "chance" not in holds.evidence
    study.change("quality_after", "n_deletions == 10 and dataset == 'mnist' and seed == 0", "loss", by(1.3))
    assert "may be chance" in verdict(study, "lasting").evidence


def test_samples_support_no_verdict(study):
    before = _verdicts.verdicts(Report(study))
    for table, column in [("quality", "loss"), ("quality_after", "loss"), ("deletion", "amortized_seconds")]:
        study.change(table, "kind == 'sample' and method != 'kmeans_refit'", column, lambda old: old**3 + 50)
    assert _verdicts.verdicts(Report(study)) == before


def test_replay_does_not_count_towards_the_papers_speed_claim(study):
    before = verdict(study, "timed")
    assert verdict(study.change("deletion", VARIANTS, "amortized_seconds", 5.0), "timed") == before


@pytest.mark.parametrize("datasets", [("digits", "gaussian"), ("own",)])
def test_other_data_can_test_exactness_alone(datasets):
    found = _verdicts.verdicts(Report(InventedStudy(datasets)))
    assert [one.claim.key for one in found if one.outcome != "not testable here"] == ["exact"]


def test_a_short_stream_cannot_test_the_speed_claim():
    assert verdict(InventedStudy(("celltype", "mnist"), requests=100), "timed").outcome == "not testable here"


def test_a_failed_audit_is_not_a_pass(study):
    study.fail("method == 'qkmeans' and dataset == 'mnist'")
    assert verdict(study, "exact").outcome == "not reproduced"
    assert "failed to run:** Q with replay on MNIST" in repr(findings.audit(Report(study)))
    assert "Not every audit passed" in repr(findings.abstract(Report(study)))


def test_audits_that_cannot_fail_are_no_evidence(study):
    text = repr(findings.audit(Report(study)))
    assert "In 54 audits of our deletions" in text and "We leave out 18 audits" in text
    assert (
        verdict(copy.deepcopy(study).change("audit", VARIANTS, "refitted", True), "exact").outcome
        == "not testable here"
    )
    assert verdict(study.change("audit", "shortcut", "exact", True), "exact").outcome == "not testable here"


def test_an_inexact_own_method_is_caught_apart_from_ours_and_never_recommended():
    study = InventedStudy(("own",), label="Mine").change("quality", "method == 'mine'", "loss", by(0.5))
    assert "we recommend **Mine**" in repr(findings.recommendation(Report(study)))
    report = Report(study.change("audit", "method == 'mine'", "exact", False))
    assert "Mine" not in repr(findings.recommendation(report))
    assert "In 9 audits of our" in (text := repr(findings.audit(report))) and "3 of 3 audits of Mine" in text


def test_each_gap_to_a_published_speedup_is_explained():
    study = copy.deepcopy(AS_PRINTED)
    assert "**" not in repr(findings.published_speedups(Report(study)))
    study.change("deletion", f"{PAPER_PROCEDURES} and dataset == 'gaussian'", "amortized_seconds", by(9))
    study.change("deletion", "method == 'qkmeans_paper' and dataset == 'gaussian'", "distances", by(9))
    text = repr(findings.published_speedups(Report(study)))
    time, work = text.split("do not save enough work")
    assert "but not the time" in time and "DC on Gaussian" in time and "Q on Gaussian" not in time
    assert "Q on Gaussian" in work and "room for only 0.09%" in work and "DC on" not in work


def test_the_lattices_retrains_stand_beside_ours_and_the_papers(study):
    report = Report(study)
    assert tables.retrains(report).rows[-1] == ["Gaussian (synthetic)", "10.0", "30.0", "33.0", "0.9"]
    text = repr(findings.retrains(report))
    assert "526× leaves room for 0.9 refits" in text and "On MNIST, the paper" not in text
    study.change("lattice", "dataset == 'gaussian'", "predicted_retrains", 1.0)
    text = repr(findings.retrains(Report(study)))
    assert "526×" not in text and "five of the six data sets" in text


def test_the_opening_has_at_most_five_numbers_and_follows_the_results(study):
    text = repr(findings.abstract(Report(study)))
    assert len(re.findall(r"\d[\d,.]*", text)) <= 5 and "busy" not in text
    assert "200 times as fast as refitting scikit-learn" in text and "loss is 0.4% higher" in text
    study.change("deletion", "method == 'kmeans_default'", "amortized_seconds", 50.0).busy = True
    text = repr(findings.abstract(Report(study)))
    assert "gains nothing" in text and "The machine was busy" in text


def test_a_short_check_opens_with_the_full_runs_verdicts(study):
    quick = InventedStudy(("digits", "gaussian"), replicates=2, requests=100)
    quick.manifest["profile"] = "quick"
    report = Report(quick)
    report.full_run = Report(study)
    text = repr(findings.abstract(report))
    assert text.startswith("**This is a short check") and repr(findings.abstract(report.full_run)) in text
    shown, full = (tables.verdict_summary(one).rows for one in (report, report.full_run))
    assert [row[1] for row in shown] == [row[1] for row in full]
    assert shown[0][0].target == "../full-report.html#09_exactness_audit--The-audit"


def test_the_recommendation_is_the_fastest_method_of_low_loss():
    study = InventedStudy(("own",)).change(
        "quality", "method == 'kmeans' and max_iter == 10", "loss", by(1.1)
    )
    text = repr(findings.recommendation(Report(study)))
    assert "Exact replay, to convergence**, `kmlib.KMeans(2, random_state=0)`. It takes 10.0 ms" in text
    assert "fastest is **Q-k-means**" in text and "3.00 ms a request, and its loss is 5.0% higher" in text

    study.change("quality", "method == 'qkmeans'", "loss", by(1 / 1.05))
    text = repr(findings.recommendation(Report(study)))
    assert "we recommend **Q-k-means**" in text and "No other exact method is faster" in text


def test_an_own_table_is_described():
    text = repr(findings.abstract(Report(InventedStudy(("own",), requests=8, labelled=False))))
    assert all(
        words in text
        for words in ("not scaled", "No column gives true classes", "8 requests in place of 1,000")
    )


def test_a_loss_ratio_that_misses_is_explained(study):
    study.change("quality", "method == 'dckmeans' and dataset == 'mnist'", "loss", by(0.995))
    text = repr(findings.loss_ratio_check(Report(study), "dckmeans"))
    assert "three of the four full-size" in text and "On Celltype our loss ratio is lower" in text
    assert "does not account for the gap" in text
    study.change("quality", "method == 'dckmeans' and dataset == 'celltype'", "loss", by(1.4))
    text = repr(findings.loss_ratio_check(Report(study), "dckmeans"))
    assert "all four" in text and "accepted range" not in text


def test_one_bad_replicate_explains_a_baseline_that_misses(study):
    assert "matches all six values" in repr(findings.baseline_check(Report(study)))
    study.change("quality", "dataset == 'celltype' and seed == 0", "loss", by(1.5))
    text = repr(findings.baseline_check(Report(study)))
    assert (
        "five of the six" in text
        and "two of the three replicates would pass" in text
        and "can account for the gap" in text
    )


def test_the_other_checks_say_when_they_fail(study):
    def texts():
        report = Report(study)
        return [
            repr(find(report)) for find in (findings.replay, findings.bisecting_check, findings.missing_cells)
        ]

    refits, bisecting, gaps = texts()
    assert "below 2%" in refits and "does not work" not in bisecting and "all 21 cells" in gaps
    study.change("deletion", "method == 'kmeans' and dataset == 'covtype'", "refits", 20)
    study.change("quality", "method == 'bisecting'", "nmi", 0.2).fail(
        "method == 'gmm' and dataset == 'mnist'"
    )
    refits, bisecting, gaps = texts()
    assert "reaches 2% on Covtype" in refits and "does not work" in bisecting and "17 of the 21" in gaps


def test_a_setting_beats_the_papers_only_by_more_than_its_replicates_vary(study):
    finer = "parameter == 'epsilon' and factor == 0.5 and dataset == 'mnist'"
    study.change("sweep", finer, "amortized_seconds", by(0.499))
    assert "No value clearly beats" in repr(findings.sweep(Report(study), "epsilon"))
    study.change("sweep", finer, "amortized_seconds", by(0.9))
    assert "loss and time: 1/64 on MNIST." in repr(findings.sweep(Report(study), "epsilon"))


def test_a_rival_matches_the_classes_better_only_if_every_replicate_says_so(study):
    study.change("quality", "method == 'gmm' and dataset == 'mnist'", "nmi", by(1.1))
    study.change("quality", "method == 'gmm' and dataset == 'covtype' and seed == 0", "nmi", by(2))
    text = repr(findings.baseline(Report(study), "gmm"))
    assert "clearly better than k-means does on MNIST. " in text and "worse" not in text


def test_scaling_says_where_replay_loses_ground(study):
    study.change("scaling", "axis == 'n_rows' and value == 100", "median_seconds", by(0.1))
    study.change("scaling", "axis == 'k' and value == 100", "median_seconds", by(5))
    leads = re.findall(r"lead ([\w ]+) with", repr(findings.scaling(Report(study))))
    assert leads == ["grows", "changes little", "shrinks"]


def test_the_papers_averages_are_recomputed_from_its_table(study):
    assert "12 speed-ups, 128×. Their geometric mean is 41.7×, and only three exceed" in repr(
        findings.slips(Report(study))
    )
