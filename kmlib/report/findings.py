"""The sentences that state what was found. Each is worded from the measurements, whichever way they fall."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from . import _advice as advice
from . import _checks as checks
from . import _published as published
from ._methods import CONVERGED, METRICS, PAPER_ITER, REPORT_ITER, VARIANTS, deletion_name, name
from ._numbers import Style, excess, figures, fixed, geometric_mean, milliseconds, percent, setting, times
from ._published import PAPER, REPORT
from ._report import Report
from ._text import Text, bullets, count, listing
from ._verdicts import NOT_REPRODUCED, NOT_TESTABLE, PARTLY, REPRODUCED
from ._verdicts import verdicts as _verdicts


def _span(report: Report, values: pd.Series, style: Style) -> str:
    """The range of a figure over the data sets, as a phrase."""
    known = values.dropna()
    if known.empty:
        return "not available"
    low, high = (f"{style(known[end])} on {report.name(end)}" for end in (known.idxmin(), known.idxmax()))
    if report.is_own:
        return style(known.iloc[0])
    if len(known) > 1 and style(known.min()) == style(known.max()):
        return f"{style(known.min())} on every set"
    return low if len(known) == 1 else f"between {low} and {high}"


def _each(report: Report, measure: Callable[[str], float]) -> pd.Series:
    return pd.Series({dataset: measure(dataset) for dataset in report.names}, dtype=float)


def _speedups(report: Report, method: str, over: str) -> pd.Series:
    return report.deletion(over).mean() / report.deletion(method).mean()


def _overall(report: Report, method: str, over: str, max_iter: int = PAPER_ITER) -> str:
    return report.speedup(method, over, report.names, max_iter).text(times)


def _averaging(report: Report) -> str:
    mean = (
        "Speed-ups are geometric means over the sets, and brackets" if len(report.names) > 1 else "Brackets"
    )
    return f"{mean} hold 95% intervals. Beyond the first requests, the refit baselines' times are projected."


def abstract(report: Report) -> Text:
    audits, _ = checks.audits(report)
    loss = report.quality("kmeans", "loss", PAPER_ITER).mean()
    q_loss, dc_loss = (_span(report, report.quality(method).mean() / loss, excess) for method in VARIANTS)
    outcomes = Counter(verdict.outcome for verdict in _verdicts(report))
    tally = listing(
        f"{outcomes[outcome]} {outcome}{' reproduced' * (outcome == PARTLY)}"
        for outcome in (REPRODUCED, PARTLY, NOT_REPRODUCED, NOT_TESTABLE)
        if outcomes[outcome]
    )
    points = [
        f"**Exact replay**, our deletion for unmodified k-means, runs at "
        f"{_overall(report, 'kmeans', 'sklearn_refit')} the speed of refitting scikit-learn on every "
        f"request. Of that, the algorithm gives {_overall(report, 'kmeans', 'kmeans_refit')} and our code "
        f"{_overall(report, 'kmeans_refit', 'sklearn_refit')}.",
        f"**The paper's methods**, by its own procedures and over our own refit, reach "
        f"{_overall(report, 'qkmeans_paper', 'kmeans_refit')} (Q, projected) and "
        f"{_overall(report, 'dckmeans_paper', 'kmeans_refit')} (DC). With our shortcuts and over "
        f"scikit-learn, they reach {_overall(report, 'qkmeans', 'sklearn_refit')} and "
        f"{_overall(report, 'dckmeans', 'sklearn_refit')}.",
        f"**Their price in loss**, against k-means at the same ten iterations, is {q_loss} for Q, and "
        f"{dc_loss} for DC.",
        f"**Exactness.** {audits['exact'].sum()} of {count(len(audits), 'audit')} find a model after "
        "deletions equal, bit for bit, to one that never saw the rows.",
    ]
    points.append(
        "**Weighting DC's leaves**, which the paper leaves untried, changes its loss by "
        f"{_weighting(report)}."
    )
    if not report.is_own:
        points.append(f"**The claims.** We examine {outcomes.total()}, and find {tally}.")
    if any(gap.filled for gap in checks.gaps(report)):
        points.append(f"**The gaps.** {missing_cells(report).markdown}")
    return Text(
        _own_table(report) if report.is_own else "",
        f"We ran one fit and {report.requests} on {report.listing(report.names)}, with "
        f"{count(report.profile.replicates, 'replicate')}. {_averaging(report)}",
        bullets(points),
    )


def _own_table(report: Report) -> str:
    return f"{advice.recommendation(report, 'own')[0]}\n\n{data(report).markdown}"


def recommendation(report: Report) -> Text:
    if len(report.names) == 1:
        return Text(" ".join(advice.recommendation(report, report.names[0])))
    suited: dict[str, list[str]] = {}
    for dataset in report.names:
        best = advice.choose(advice.options(report, dataset))
        suited.setdefault(best.name if best else "No method could be measured", []).append(dataset)
    return Text(
        "By the rule under the table, the choice falls as follows.",
        bullets(f"**{method}:** {report.listing(sets)}." for method, sets in suited.items()),
    )


def data(report: Report) -> Text:
    """What kind of data the results rest on."""
    facts, sentences = report.datasets, []
    if own := report.study.manifest["own_table"]:
        table = facts.iloc[0]
        scaled = (
            "Each column was scaled to [0, 1]" if own["scale"] == "minmax" else "The columns were not scaled"
        )
        sentences.append(
            f"Your table has {count(table['n_rows'], 'row')} and {count(table['n_features'], 'column')}, "
            f"clustered with k = {table['k']}. {scaled} (`--scale {own['scale']}`)."
        )
        sentences.append("" if table["labelled"] else "It has no labels, so NMI is left out.")
    for dataset in facts.index[facts["kind"] == "sample"]:
        share = facts.at[dataset, "n_rows"] / published.PAPER_ROWS[dataset]
        sentences.append(
            f"{facts.at[dataset, 'title']} is a sample of {facts.at[dataset, 'n_rows']:,} rows, "
            f"{percent(share)} of the paper's."
        )
    if (facts["kind"] == "sample").any():
        sentences.append(
            "A sample need not resemble its whole set, so it supports no verdict on a published figure."
        )
    sentences += [f"{title} is synthetic." for title in facts.loc[facts["kind"] == "synthetic", "title"]]
    for dataset in facts.index[facts["n_deletions"] < report.profile.n_deletions]:
        sentences.append(
            f"Because {report.name(dataset)} is small, it gets "
            f"{count(facts.at[dataset, 'n_deletions'], 'deletion')} in place of "
            f"{report.profile.n_deletions:,}."
        )
    return Text(" ".join(filter(None, sentences)))


def limits(report: Report) -> Text:
    manifest = report.study.manifest
    requests = report.datasets["n_deletions"].min()
    failed = sum(
        (report.results(experiment)["error"] != "").sum() for experiment in ("quality", "deletion", "audit")
    )
    return Text(
        bullets(
            filter(
                None,
                [
                    data(report).markdown,
                    f"All times come from one machine, with {count(manifest['threads'], 'thread')}, in "
                    f"{manifest['dtype']}. They assume a model that stays in memory between requests.",
                    f"Intervals rest on {count(report.profile.replicates, 'replicate')}. They cover the "
                    "choice of seed and of requests, and not that of data or machine.",
                    f"With {count(requests, 'request')}, the one fit caps a speed-up over our refit near "
                    f"{requests + 1:,}×.",
                    "Requests are uniformly random. Someone who asks to delete the k-means++ seeds can "
                    "force a refit each time.",
                    f"{count(failed, 'measurement')} failed; [the data notebook](01_data.ipynb) gives the "
                    "reasons."
                    if failed
                    else "",
                ],
            )
        )
    )


def verdicts(report: Report, notebook: str) -> Text:
    """The verdicts whose evidence is in the notebook of this number."""
    return Text(
        *(
            f"**{claim.source}: {claim.statement}. Verdict: {outcome}.** {evidence}\n\n> Rule: {claim.rule}"
            for claim, outcome, evidence in _verdicts(report, notebook)
        )
    )


def slips(report: Report) -> Text:
    """Where the two publications slip, with our figure where the run has one."""

    def ours(dataset: str, sentence: Callable[[], str]) -> str:
        return " " + sentence() if dataset in report.comparable else ""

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
        f"{fixed(check.ours.value)} on {report.name(check.dataset)}" for check in checks.bisecting(report)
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
        "It keeps a model that is stable and otherwise refits. If the refit draws fresh randomness, stable "
        "draws are favoured; [the audit](09_exactness_audit.ipynb#Why-fresh-randomness-fails) works out by "
        "how much.",
        "A deletion also changes Q's threshold for small clusters, and the losses that decide when to stop.",
        "In the authors' code (commit 014d4c4), Q overwrites a deleted row with zeros and later trains on "
        "it, and DC never passes a leaf's new centres to the root. This study does not run that code.",
    ]
    return Text("**In the report**", bullets(in_report), "**In the paper**", bullets(in_paper))


def baseline_check(report: Report) -> Text:
    """Whether k-means has the report's loss and NMI, and how it misses where it does not."""
    found = checks.binding(checks.baseline(report))
    if not found:
        return Text("This run has no set on which to judge that.")
    return Text(
        f"On the whole sets, {sum(check.passed for check in found)} of {count(len(found), 'figure')} agree.",
        *(
            _miss(report, check, report.quality("kmeans", check.metric)[check.dataset])
            for check in found
            if not check.passed and math.isfinite(check.ours.value)
        ),
    )


def convergence(report: Report) -> Text:
    steps = report.converged("n_iter").mean()
    gap = report.quality("kmeans").mean() / report.converged().mean()
    spread = (report.converged().max() / report.converged().min()).dropna()
    wider = spread.index[spread > gap[spread.index]]
    return Text(
        f"The mean number of iterations to convergence is {_span(report, steps, figures)}. The extra loss "
        f"from stopping at twenty is {_span(report, gap, excess)}. The choice of seed matters more than that "
        f"on {len(wider)} of {count(len(spread), 'data set')}: the worst seed's loss against the best one's "
        f"is {_span(report, spread, excess)}."
    )


def baseline(report: Report, method: str) -> Text:
    """How one of the report's further baselines compares with plain k-means."""
    means = {
        metric: [report.as_baseline(one, metric).mean() for one in (method, "kmeans")]
        for metric in ("loss", "nmi", "amortized_seconds")
    }
    sentences = [
        f"Against plain k-means, the loss is {_span(report, np.divide(*means['loss']), excess)}, and the "
        f"time to refit is {_span(report, np.divide(*means['amortized_seconds']), times)}."
    ]
    if "nmi" in report.metrics:
        higher = [dataset for dataset, gain in np.subtract(*means["nmi"]).items() if gain > 0]
        sentences.append(f"The mean NMI is higher on {report.listing(higher) if higher else 'no set'}.")
    if failed := [dataset for dataset in report.names if report.quality(method)[dataset].isna().any()]:
        sentences.append(f"**Some fits failed** on {report.listing(failed)}.")
    else:
        sentences.append("Every fit ran to its end.")
    return Text(" ".join(sentences))


def bisecting_check(report: Report) -> Text:
    return Text(
        bullets(
            f"On {report.name(check.dataset)} its NMI is {check.ours.text(fixed)}, "
            f"{'above' if check.passed else '**not above**'} the {check.low} that we ask of a working "
            f"method. The report prints {check.printed.printed_mean}."
            for check in checks.bisecting(report)
        )
        or "The report's NMI for this method is on data outside this run."
    )


def weighted_replay(report: Report) -> Text:
    speedup = report.speedup("weighted", "weighted_refit", report.names, REPORT_ITER, short=True)
    return Text(
        "Replay also works with weights. Over the first ten requests, fit included, it runs at "
        f"{speedup.text(times)} the speed of refitting (a geometric mean, with its 95% interval)."
    )


def loss_ratio_check(report: Report, method: str) -> Text:
    """Whether a method's loss ratios agree with the paper's, and what explains those that do not."""
    found = checks.binding(checks.loss_ratios(report, (method,)))
    ours = _span(report, _each(report, lambda dataset: report.loss_ratio(method, dataset).value), excess)
    summary = f"Against converged k-means, the loss of {name(method)} is {ours}."
    if found:
        summary += (
            f" On {sum(check.passed for check in found)} of {count(len(found), 'full-size set')} the ratio "
            f"lies within {checks.RATIO_SDS} published standard deviations plus {checks.RATIO_SLACK} of the "
            "paper's."
        )
    if (report.datasets["kind"] == "sample").any():
        summary += (
            " The paper's heuristic follows n, so a sample can get a setting that its whole set would not."
        )
    return Text(summary, *(_explain(report, check) for check in found if not check.passed))


def _miss(report: Report, check: checks.Check, single: pd.Series) -> str:
    """How a mean misses its accepted range, and whether the `single` replicates can account for it."""
    subject = METRICS.get(check.metric, "loss ratio")
    side = "lower" if check.ours.value < check.low else "higher"
    overlaps = check.ours.low <= check.high and check.ours.high >= check.low
    return (
        f"**On {report.name(check.dataset)} our {subject} is {side} than the accepted range:** "
        f"{check.ours.text()} against {check.printed.text()} as published. The seeds give "
        f"{listing(map(figures, single.dropna()))}, of which {single.between(check.low, check.high).sum()} "
        "would pass alone. "
        + (
            "Our interval overlaps the range, so the seeds' local minima can account for the gap."
            if overlaps
            else "Our interval misses the range, so the draw of seeds does not account for the gap."
        )
    )


def _explain(report: Report, check: checks.Check) -> str:
    if math.isnan(check.ours.value):
        return f"On {report.name(check.dataset)} the runs failed."
    single = report.quality(check.method)[check.dataset] / report.converged()[check.dataset].mean()
    sentences = [_miss(report, check, single)]
    parameter = "epsilon" if check.method == "qkmeans" else "n_leaves"
    settings = checks.sweep(report, parameter, check.dataset)
    unweighted = settings[~settings["weight_leaves"]]
    if len(unweighted):
        matching = unweighted.loc[unweighted["loss"].between(check.low, check.high), "value"]
        reached = (
            f"enters the accepted range at {listing(setting(parameter, value) for value in matching)}"
            if len(matching)
            else "never enters the accepted range"
        )
        sentences.append(
            f"As `{parameter}` is swept, the ratio runs from {fixed(unweighted['loss'].min())} to "
            f"{fixed(unweighted['loss'].max())}, and {reached}."
        )
    if check.method == "qkmeans":
        steps = report.quality("qkmeans", "n_iter")[check.dataset].mean()
        sentences.append(
            f"Q stops at the first step that fails to lower the loss, here after {figures(steps, 2)} steps "
            "on average."
        )
    return " ".join(sentences)


def quantized_cost(report: Report) -> Text:
    return Text(
        f"The share of requests on which the paper's rule retrains is "
        f"{_span(report, checks.refit_share(report, 'qkmeans_paper'), percent)}. Charged a full fit for each "
        "(a projection), Q's speed-up over our refit is "
        f"{_span(report, _speedups(report, 'qkmeans_paper', 'kmeans_refit'), times)}. Resuming from the "
        f"first changed step multiplies that by {_overall(report, 'qkmeans', 'qkmeans_paper')} in the "
        "geometric mean."
    )


def divided_cost(report: Report) -> Text:
    return Text(
        f"By the paper's procedure, DC's speed-up over our refit (whose time is projected) is "
        f"{_span(report, _speedups(report, 'dckmeans_paper', 'kmeans_refit'), times)}. Replaying the leaf "
        f"multiplies that by {_overall(report, 'dckmeans', 'dckmeans_paper')} in the geometric mean."
    )


def sweep(report: Report, parameter: str) -> Text:
    """Whether another setting beats the paper's, and for DC what weighting the leaves does."""
    improved, spans = [], {}
    for dataset in report.names:
        settings = checks.sweep(report, parameter, dataset)
        chosen, plain = settings[settings["heuristic"]], settings[~settings["weight_leaves"]]
        if chosen.empty:
            continue
        paper = chosen.iloc[0]
        spans[dataset] = plain["loss"].div(plain["loss"].min()).max() - 1
        if len(better := plain[(plain["seconds"] < paper["seconds"]) & (plain["loss"] < paper["loss"])]):
            improved.append(
                f"{report.name(dataset)}, at "
                f"{setting(parameter, better.at[better['loss'].idxmin(), 'value'])}"
            )

    text = (
        f"Across the settings of `{parameter}`, the gap from the lowest loss to the highest is "
        f"{_span(report, pd.Series(spans, dtype=float), percent)}. Another setting is both faster and lower "
        f"in loss than the paper's on {len(improved)} of "
        f"{count(len(spans), 'data set')}{': ' + '; '.join(improved) if improved else ''}. These are means "
        f"of {count(report.profile.sweep_replicates, 'replicate')}, so read small gaps beside the bars."
    )
    if parameter != "n_leaves":
        return Text(text)
    return Text(
        text, f"At the paper's number of leaves, weighting them changes the loss by {_weighting(report)}."
    )


def _weighting(report: Report) -> str:
    weighted, plain = (
        report.by_seed(
            report.runs("sweep", parameter="n_leaves", factor=1, weight_leaves=flag), "loss"
        ).mean()
        for flag in (True, False)
    )
    return _span(report, weighted / plain, excess)


def replay(report: Report) -> Text:
    shares = checks.refit_share(report, "kmeans").dropna()
    above = list(shares.index[shares >= checks.REFIT_SHARE])
    target = (
        f"reaches {checks.REFIT_SHARE:.0%} on {report.listing(above)}"
        if above
        else f"is under {checks.REFIT_SHARE:.0%} throughout"
    )
    refits, seeds = (
        int(report.deletion("kmeans", column).sum().sum()) for column in ("refits", "seeds_deleted")
    )
    return Text(
        f"The refit rate {target}: it is {_span(report, shares, lambda share: percent(share, 2))}. Together "
        f"the runs made {count(refits, 'refit')}, and {count(seeds, 'request')} erased a seed. Replay's "
        "speed-up over our own refit, whose time is projected, is "
        f"{_span(report, _speedups(report, 'kmeans', 'kmeans_refit'), times)}."
    )


def audit(report: Report) -> Text:
    audits, _ = checks.audits(report)
    faulty = audits[~audits["exact"]]
    if faulty.empty:
        return Text(
            f"All {count(len(audits), 'audit')} find the centres and labels of the fresh fit, bit for bit."
        )
    cases = sorted(
        {f"{deletion_name(run.method)} on {report.name(run.dataset)}" for run in faulty.itertuples()}
    )
    return Text(
        f"**{len(faulty)} of {count(len(audits), 'audit')} differ from the fresh fit or failed to run:** "
        f"{listing(cases)}."
    )


def timing(report: Report) -> Text:
    methods = ("kmeans", *VARIANTS)
    seconds = pd.DataFrame({method: report.deletion(method).mean() for method in methods}).dropna(how="all")
    fastest = seconds.idxmin(axis=1)
    leads = [
        f"{deletion_name(method)} on {report.listing(list(fastest.index[fastest == method]))}"
        for method in methods
        if (fastest == method).any()
    ]
    return Text(
        f"Our code alone refits at {_overall(report, 'kmeans_refit', 'sklearn_refit')} the speed of "
        f"scikit-learn. With the code held equal, replay gains {_overall(report, 'kmeans', 'kmeans_refit')}, "
        f"Q {_overall(report, 'qkmeans', 'kmeans_refit')} and DC "
        f"{_overall(report, 'dckmeans', 'kmeans_refit')}, the last two with our shortcuts. When every fit "
        f"runs at its defaults, replay gains {_overall(report, 'kmeans', 'kmeans_refit', CONVERGED)} over "
        f"our refit. {_averaging(report)}",
        f"The fastest method at ten iterations is {'; '.join(leads) or 'not known'}.",
    )


def latency(report: Report) -> Text:
    median, tail = (report.deletion("kmeans", column).mean() for column in ("median_seconds", "p99_seconds"))
    return Text(
        f"Replay's median request takes {_span(report, median, milliseconds)}. The 99th percentile, as a "
        f"multiple of the median, is {_span(report, tail / median, times)}."
    )


def scaling(report: Report) -> Text:
    def sentence(axis: str, noun: str) -> str:
        size, fit, request = (
            checks.growth(report, axis, "kmeans", column)
            for column in ("value", "fit_seconds", "median_seconds")
        )
        return (
            f"{times(size.value)} the {noun}: a fit takes {fit.text(times)} as long, "
            f"and the median replay {request.text(times)}."
        )

    nouns = {"n_rows": "rows", "n_features": "columns", "k": "clusters"}
    return Text(
        "For k-means, from the smallest synthetic set to the largest:",
        bullets(sentence(*pair) for pair in nouns.items()),
    )


def missing_cells(report: Report) -> Text:
    gaps = checks.gaps(report)
    filled = [gap for gap in gaps if gap.filled]
    sampled = sum(gap.dataset not in report.comparable for gap in filled)
    on_samples = f", {sampled} of them on a sample" if sampled else ""
    return Text(
        f"This run measures {len(filled)} of the {len(gaps)} cells that the report left as NA{on_samples}."
    )
