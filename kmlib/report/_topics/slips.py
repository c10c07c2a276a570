"""Where the two publications slip."""

import math

import numpy as np
import pandas as pd

from .._analysis import _checks as checks
from .._analysis import _published as published
from .._analysis._methods import REPORT_ITER, VARIANTS
from .._analysis._numbers import Style, fixed, geometric_mean, times
from .._analysis._published import PAPER, REPORT
from .._analysis._report import Report
from .._render._text import Text, bullets, listing, spelled


def slips_finding(report: Report) -> Text:
    """Where the two publications slip, with our value where the run has one."""

    def ours(dataset: str, replicates: pd.DataFrame, sentence: str, style: Style = fixed) -> str:
        known = dataset in report.comparable and replicates[dataset].notna().any()
        return f" {sentence} {style(replicates[dataset].mean())}." if known else ""

    fall = report.quality("kmeans", "loss", 5) - report.quality("kmeans", "loss", REPORT_ITER)
    repeated = published.table(REPORT, 8)["celltype", "dckmeans"].printed_mean
    at_five, at_twenty = (published.table(REPORT, 1, limit)["mnist", "kmeans"].mean for limit in (5, 20))
    chance = listing(printed for _, printed, _ in checks.bisecting(report))
    botnet = [published.table(*table)["botnet", "kmeans"].mean for table in ((REPORT, 2), (PAPER, 4))]
    speedups = np.concatenate(
        [published.paper_speedups(list(published.PAPER_ROWS), method) for method in VARIANTS]
    )
    corrected = [
        f"{fixed(nmi)} on {report.name(dataset)}"
        for dataset, _, nmi in checks.bisecting(report)
        if math.isfinite(nmi)
    ]
    in_report = [
        f"In its Table 8, DC's NMI repeats that of k-means. On Celltype it prints {repeated}."
        + ours("celltype", report.quality("dckmeans", "nmi"), "We measure"),
        "It gives DC a `depth` of `n * 0.3` for n rows. The paper's rule is for the number of leaves, and is "
        "`n ** 0.3`.",
        "It times only ten deletions. With the first fit counted, no method can then be more than about "
        "eleven times as fast as refitting, so this cannot test a claim of a hundred times.",
        f"Its bisecting k-means has an NMI of {chance} on Celltype and Covtype, which is no better than "
        "chance." + (f" Ours has {listing(corrected)}." if corrected else ""),
        f"It leaves {len(checks.gaps(report))} cells of its tables as NA, mostly because its mixture failed "
        "and its bisecting k-means was too slow. [The comparison](11_comparison.ipynb#The-missing-cells) "
        "returns to them.",
        "It does not say which weights its weighted k-means used. Ours are uniform on (0, 1].",
        f"When it reruns the paper's k-means, Botnet takes {botnet[0]:.1f} s where the paper has "
        f"{botnet[1]:.1f} s. On the other four data sets, the rerun is slower than the paper.",
        f"From five to twenty iterations, MNIST's loss falls by {at_five - at_twenty:.2f} in its Table 1, "
        "but by 0.15 in its text." + ours("mnist", fall, "Ours falls by", "{:.2f}".format),
    ]
    in_paper = [
        f'Its speed-up of "over 100 times" is the arithmetic mean of {len(speedups)} speed-ups, '
        f"{times(speedups.mean())}. Their geometric mean is {times(geometric_mean(speedups))}, and only "
        f"{spelled(int(np.sum(speedups > 100)))} exceed 100. They are measured against a k-means that, in "
        "the authors' code, loops over rows in Python.",
        "Deleting a row p from a cluster of s rows moves its centre c by (c − p) / (s − 1), where the paper "
        "has −p / s.",
        "Q keeps its model if a deletion changes nothing, and otherwise refits. If that refit draws new "
        "random numbers, the result still tells of the erased row. "
        "[The audit](09_exactness_audit.ipynb#Why-fresh-randomness-fails) works through an example.",
        "Two effects of a deletion on Q are left out. It changes the size below which "
        "[a cluster is damped](06_quantized.ipynb#The-method), and the losses that decide when Q stops.",
        "In the authors' code (commit 014d4c4), Q overwrites a deleted row with zeros and later trains on "
        "it, and DC never passes a leaf's new centres to the root. This study does not run that code.",
    ]
    return Text("**In the report**", bullets(in_report), "**In the paper**", bullets(in_paper))
