from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kmlib.report import difference, estimate, published, ratio
from kmlib.report.fmt import excess, figures, higher, mean_sd

SAMPLE = pd.Series([1.0, 2.5, 1.7, 4.0, 3.1])


def test_the_interval_of_a_mean_is_students():
    low, high = stats.ttest_1samp(SAMPLE, 0).confidence_interval()
    assert astuple(estimate(float, SAMPLE))[:3] == pytest.approx((SAMPLE.mean(), low, high))


def test_differences_are_paired_by_seed():
    other = SAMPLE + [0.1, 0.2, 0.1, 0.3, 0.2]
    assert astuple(difference(other, SAMPLE))[1:3] == pytest.approx(
        stats.ttest_rel(other, SAMPLE).confidence_interval()
    )


def test_a_ratio_is_one_of_means_and_its_average_is_geometric():
    assert ratio(pd.Series([4.0, 4.0]), pd.Series([1.0, 3.0])).value == pytest.approx(2)
    slow, fast = pd.DataFrame({"a": [2.0, 4.0], "b": [8.0, 16.0]}), pd.DataFrame({"a": [1, 2], "b": [1, 2]})
    assert astuple(ratio(slow, fast))[:3] == pytest.approx((4, 4, 4))


def test_few_replicates_give_their_range_and_no_interval():
    assert ratio(pd.Series([1.0, 8.0]), pd.Series([2.0, 2.0])).text() == "2.25 (0.500 to 4.00)"
    assert estimate(float, SAMPLE[:4]).text() == "2.30 (1.00 to 4.00)"
    assert estimate(float, SAMPLE).text().startswith("2.46 [")


def test_a_failed_replicate_leaves_both_sides():
    assert ratio(pd.Series([2.0, 100.0]), pd.Series([1.0, np.nan])).text() == "2.00"
    assert ratio(pd.Series([np.nan]), pd.Series([1.0])).text() == "–"


@pytest.mark.parametrize(
    "value, text",
    [(0, "0"), (0.015749, "0.0157"), (9.996, "10.0"), (12345.6, "12,346"), (2e-9, "2.00e-09"), (np.inf, "–")],
)
def test_significant_figures(value, text):
    assert figures(value) == text


def test_spreads_and_percentages():
    assert mean_sd(pd.Series([39.0, 40.0]), 4) == "39.50 ± 0.71"
    assert mean_sd(pd.Series([0.25])) == "0.250"
    assert [excess(1.439), excess(0.99999), excess(0.9)] == ["+43.9%", "+0.0%", "-10.0%"]
    assert [higher(0.9, "ours"), higher(0.9999, "ours")] == [
        "10.0% lower than ours",
        "about the same as ours",
    ]


def test_published_cells_keep_their_printed_digits():
    assert published.table("report", 1).query("max_iter == 20")["text"]["kmeans", "mnist"] == "39.40 ± 0.17"
    assert published.table("report", 5)["text"]["gmm", "mnist"] == "NA"
    assert published.table("paper", 4)["text"]["kmeans", "botnet"] == "607,784 ± 64,687"
