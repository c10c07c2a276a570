"""Verdicts, recommendations and sentences follow the measurements, whichever way those fall."""

import copy

import pytest
from invented_study import InventedStudy

from kmlib.report import Report, findings
from kmlib.report._analysis._verdicts import CLAIMS, _decide

PAPER_RUN = InventedStudy()
PAPER_PROCEDURES = "method in ('qkmeans_paper', 'dckmeans_paper')"
VARIANTS = "method in ('qkmeans', 'dckmeans')"


@pytest.fixture
def study():
    return copy.deepcopy(PAPER_RUN)


def verdict(study, words):
    (claim,) = [claim for claim in CLAIMS if words in claim.statement]
    return _decide(Report(study), claim)


def by(factor):
    return lambda old: old * factor


@pytest.mark.parametrize(
    "words, change, before, after",
    [
        ("times faster", ("deletion", PAPER_PROCEDURES, "amortized_seconds", by(3)), "reproduced", "partly"),
        (
            "times faster",
            ("deletion", PAPER_PROCEDURES, "amortized_seconds", by(9)),
            "reproduced",
            "not reproduced",
        ),
        ("as well as", ("quality", "method == 'qkmeans'", "loss", by(1.06)), "reproduced", "partly"),
        ("as well as", ("quality", VARIANTS, "nmi", by(0.5)), "reproduced", "not reproduced"),
        ("loss ratios", ("quality", VARIANTS, "loss", by(2)), "partly", "not reproduced"),
        (
            "low dimensions",
            ("deletion", "method == 'qkmeans_paper'", "amortized_seconds", 0.01),
            "reproduced",
            "not reproduced",
        ),
        (
            "low dimensions",
            ("deletion", "method == 'dckmeans_paper' and dataset == 'mnist'", "amortized_seconds", 9.0),
            "reproduced",
            "partly",
        ),
        (
            "Quality holds",
            ("quality_after", "n_deletions == 1000", "loss", by(1.06)),
            "reproduced",
            "not reproduced",
        ),
        (
            "is exact",
            ("audit", "method == 'dckmeans' and dataset == 'botnet'", "exact", False),
            "reproduced",
            "not reproduced",
        ),
        ("is exact", ("audit", "shortcut", "exact", True), "reproduced", "not testable here"),
        ("quality reproduces", ("quality", "dataset == 'mnist'", "loss", by(0.94)), "reproduced", "partly"),
        (
            "ten requests",
            ("deletion", f"{PAPER_PROCEDURES} and n_deletions == 10", "amortized_seconds", 0.01),
            "reproduced",
            "not reproduced",
        ),
        ("Twenty", ("quality", "max_iter == 300", "loss", by(0.99)), "reproduced", "partly"),
        ("Twenty", ("quality", "max_iter == 5", "loss", by(0.9)), "reproduced", "not reproduced"),
        ("best of the four", ("quality", "method == 'gmm'", "nmi", by(1.2)), "reproduced", "partly"),
    ],
)
def test_a_verdict_follows_its_rule(study, words, change, before, after):
    assert verdict(study, words).outcome == before
    assert verdict(study.change(*change), words).outcome == after


def test_a_jump_in_one_replicate_is_not_a_decline_in_quality(study):
    study.change("quality_after", "n_deletions == 1000 and seed == 0", "loss", by(1.3))
    holds = verdict(study, "Quality holds")
    assert holds.outcome == "reproduced" and "worst change in loss is +9.9%" in holds.evidence


def test_samples_support_no_verdict(study):
    before = [_decide(Report(study), claim) for claim in CLAIMS]
    for table, column in [("quality", "loss"), ("quality_after", "loss"), ("deletion", "amortized_seconds")]:
        study.change(table, "kind == 'sample' and method != 'kmeans_refit'", column, lambda old: old**3 + 50)
    assert [_decide(Report(study), claim) for claim in CLAIMS] == before


def test_our_shortcuts_do_not_count_towards_the_papers_speed_claim(study):
    before = verdict(study, "times faster")
    assert verdict(study.change("deletion", VARIANTS, "amortized_seconds", 5.0), "times faster") == before


@pytest.mark.parametrize("datasets", [("digits", "gaussian"), ("own",)])
def test_other_data_can_test_exactness_alone(datasets):
    report = Report(InventedStudy(datasets))
    decided = [claim.statement for claim in CLAIMS if _decide(report, claim).outcome != "not testable here"]
    assert decided == ["Deletion in Q and DC is exact"]


def test_a_short_stream_cannot_test_the_speed_claim():
    assert (
        verdict(InventedStudy(("celltype", "mnist"), requests=100), "times faster").outcome
        == "not testable here"
    )


def test_a_failed_audit_is_not_a_pass(study):
    study.fail("method == 'qkmeans' and dataset == 'mnist'")
    assert verdict(study, "is exact").outcome == "not reproduced"
    assert "failed to run:** Q-k-means on MNIST" in repr(findings.audit(Report(study)))


def test_the_recommendation_is_the_fastest_method_of_low_loss():
    study = InventedStudy(("own",)).change(
        "quality", "method == 'kmeans' and max_iter == 10", "loss", by(1.1)
    )
    text = repr(findings.recommendation(Report(study)))
    assert "your table: Exact replay, to convergence**, `KMeans(2)`. It takes 10.0 ms" in text
    assert "fastest is `QKMeans(2, max_iter=10)`: 3.00 ms a request, with a loss of +5.0%" in text

    study.change("quality", "method == 'qkmeans'", "loss", by(1 / 1.05))
    text = repr(findings.recommendation(Report(study)))
    assert "your table: Q-k-means**" in text and "No other method is faster" in text


def test_an_own_table_is_described():
    text = repr(findings.abstract(Report(InventedStudy(("own",), requests=8, labelled=False))))
    assert all(words in text for words in ("not scaled", "NMI is left out", "8 deletions in place of 1,000"))


def test_a_loss_ratio_that_misses_is_explained(study):
    text = repr(findings.loss_ratio_check(Report(study), "dckmeans"))
    assert "On 3 of 4 full-size sets" in text and "On Celltype our loss ratio is lower" in text
    assert "does not account for the gap" in text
    study.change("quality", "method == 'dckmeans' and dataset == 'celltype'", "loss", by(1.4))
    text = repr(findings.loss_ratio_check(Report(study), "dckmeans"))
    assert "On 4 of 4" in text and "accepted range" not in text


def test_one_bad_seed_explains_a_baseline_that_misses(study):
    assert repr(findings.baseline_check(Report(study))) == "On the whole sets, 6 of 6 figures agree."
    study.change("quality", "dataset == 'celltype' and seed == 0", "loss", by(1.5))
    text = repr(findings.baseline_check(Report(study)))
    assert "5 of 6" in text and "2 would pass alone" in text and "can account for the gap" in text


def test_the_other_checks_say_when_they_fail(study):
    def texts():
        report = Report(study)
        return [
            repr(find(report)) for find in (findings.replay, findings.bisecting_check, findings.missing_cells)
        ]

    refits, bisecting, gaps = texts()
    assert "under 2% throughout" in refits and "not above" not in bisecting and "21 of the 21" in gaps
    study.change("deletion", "method == 'kmeans' and dataset == 'covtype'", "refits", 20)
    study.change("quality", "method == 'bisecting'", "nmi", 0.2).fail(
        "method == 'gmm' and dataset == 'mnist'"
    )
    refits, bisecting, gaps = texts()
    assert "reaches 2% on Covtype" in refits and "not above" in bisecting and "17 of the 21" in gaps


def test_the_papers_averages_are_recomputed_from_its_table(study):
    assert "12 speed-ups, 128×. Their geometric mean is 41.7×, and 3 exceed" in repr(
        findings.slips(Report(study))
    )
