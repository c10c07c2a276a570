"""Where the two publications slip."""

import math
from collections.abc import Callable

import numpy as np

from .._analysis import _checks as checks
from .._analysis import _published as published
from .._analysis._methods import REPORT_ITER, VARIANTS
from .._analysis._numbers import MISSING, figures, fixed, geometric_mean, times
from .._analysis._published import PAPER, REPORT
from .._analysis._report import Report
from .._render._text import Text, bullets, listing


def slips_finding(report: Report) -> Text:
    """Where the two publications slip, with our value where the run has one."""

    def ours(dataset: str, sentence: Callable[[], str]) -> str:
        text = sentence() if dataset in report.comparable else MISSING
        return "" if MISSING in text else f" {text}"

    def mnist_fall() -> str:
        fall = report.quality("kmeans", "loss", 5) - report.quality("kmeans", "loss", REPORT_ITER)
        return f"Ours falls by {figures(fall['mnist'].mean(), 2)}."

    def nmi(method: str, dataset: str) -> str:
        return fixed(report.quality(method, "nmi")[dataset].mean())

    at_five, at_twenty = (published.table(REPORT, 1, limit)["mnist", "kmeans"].mean for limit in (5, 20))
    chance = listing(
        published.table(REPORT, 9)[dataset, "bisecting"].printed_mean for dataset in checks.BISECTING_SETS
    )
    botnet = [published.table(*table)["botnet", "kmeans"].mean for table in ((REPORT, 2), (PAPER, 4))]
    speedups = np.concatenate(
        [published.paper_speedups(list(published.PAPER_ROWS), method) for method in VARIANTS]
    )
    corrected = [
        f"{fixed(check.ours.value)} on {report.name(check.dataset)}"
        for check in checks.bisecting(report)
        if math.isfinite(check.ours.value)
    ]
    in_report = [
        "The DC column of Table 8 repeats its k-means column."
        + ours(
            "celltype",
            lambda: (
                f"On Celltype it prints {published.table(REPORT, 8)['celltype', 'dckmeans'].printed_mean}, "
                f"and we measure {nmi('dckmeans', 'celltype')}."
            ),
        ),
        "It gives DC's tree a depth of `n * 0.3`. The paper's rule is a width of `n ** 0.3`.",
        "It times ten deletions. With the fit counted, that caps a speed-up near eleven, too low to test a "
        "claim of a hundred.",
        f"Its bisecting k-means has an NMI of {chance} on Celltype and Covtype, which is chance."
        + (f" Ours has {listing(corrected)}." if corrected else ""),
        f"It leaves {len(checks.gaps(report))} cells as NA, mostly for singular covariances and slow "
        "labelling. [The comparison](11_comparison.ipynb#The-missing-cells) returns to them.",
        "It does not say which weights its weighted k-means used. Ours are uniform on (0, 1].",
        f"The authors' baseline takes {botnet[0]:.1f} s on Botnet in its rerun and {botnet[1]:.1f} s in the "
        "paper, though the rerun is slower on the other four sets.",
        f"Its Table 1 has MNIST's loss fall by {at_five - at_twenty:.2f}, and its text by 0.15."
        + ours("mnist", mnist_fall),
    ]
    in_paper = [
        f'"Over 100 times" is the arithmetic mean of {len(speedups)} speed-ups, '
        f"{times(speedups.mean())}. Their "
        f"geometric mean is {times(geometric_mean(speedups))}, and {np.sum(speedups > 100)} exceed 100. The "
        "authors' published baseline loops over rows in Python.",
        "Deleting a row p from a cluster of s rows moves its centre c by (c − p) / (s − 1), where the paper "
        "has −p / s.",
        "It keeps a model that a deletion leaves unchanged, and otherwise refits. If the refit draws fresh "
        "randomness, the random draws that tend to survive are favoured. "
        "[The audit](09_exactness_audit.ipynb#Why-fresh-randomness-fails) works out by how much.",
        "A deletion also changes Q's threshold for small clusters, and the losses that decide when to stop.",
        "In the authors' code (commit 014d4c4), Q overwrites a deleted row with zeros and later trains on "
        "it, and DC never passes a leaf's new centres to the root. This study does not run that code.",
    ]
    return Text("**In the report**", bullets(in_report), "**In the paper**", bullets(in_paper))
