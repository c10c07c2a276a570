"""What Q and DC give up in quality, before deletions and after."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np
from matplotlib.ticker import MaxNLocator

from .._analysis import _checks as checks
from .._analysis._methods import METRICS, PAPER_METHODS, VARIANTS
from .._analysis._numbers import figures, fixed, higher, ratio, score_style, setting
from .._analysis._report import Report
from .._render._figure import Figure
from .._render._table import Table
from .._render._text import Text, count, escape_markdown, listing, share_of
from ._cells import check_grid, per_dataset
from ._marks import RANGE, bands_height, curve, dots, extra_loss, panel_titles
from ._phrases import best_and_worst, each_set, how_many, miss, said


def loss_ratio_check_table(report: Report, method: str) -> Table | Text:
    caption = (
        f"The loss of {report.look(method).name} over that of converged k-means, against the paper's Table 1."
    )
    return check_grid(report, f"check_{method}", caption, checks.loss_ratios(report, (method,)))


def loss_ratios_plot(report: Report) -> Figure:
    methods = [*VARIANTS, *report.own_methods]
    losses = {method: extra_loss(report.quality(method), report.converged()) for method in methods}
    limit = checks.SIMILAR_LOSS - 1
    q, dc = (how_many(losses[method][0].dropna() <= 100 * limit) for method in VARIANTS)
    figure = Figure(
        "loss_ratios",
        f"Q's mean loss is within {limit:.0%} of that of converged k-means on {q}, and DC's on {dc}",
        height=bands_height(report) - 0.5,
        note="Our bars span the replicates. The paper's bars reach one standard deviation each way.",
    )
    (axes,) = figure.axes
    offsets = dots(report, axes, {report.look(method): loss for method, loss in losses.items()})
    for check in checks.binding(report, checks.loss_ratios(report)):
        band = report.names.index(check.dataset) + offsets[methods.index(check.method)] + 0.28 / len(methods)
        mean, sd = 100 * (check.printed.mean - 1), 100 * check.printed.sd
        label = "The paper's value for the mark above"
        axes.errorbar(mean, band, xerr=sd, fmt="|", color="black", elinewidth=0.8, label=label)
    axes.axvline(0, color="0.3", linewidth=0.8, zorder=1)
    axes.set_xlabel("Loss above that of converged k-means (%)")
    figure.legend()
    return report.keep(figure)


def loss_ratio_check_finding(report: Report, method: str) -> Text:
    """Whether a method's loss ratios agree with the paper's, and what explains those that do not."""
    found = checks.binding(report, checks.loss_ratios(report, (method,)))
    ours = best_and_worst(report, each_set(report, lambda dataset: report.loss_ratio(method, dataset).value))
    agreeing = share_of(sum(bool(check.passed) for check in found), len(found), "full-size data set")
    summary = said(
        f"Compared with converged k-means, {escape_markdown(report.look(method).name)} has a loss that is "
        f"{ours}.",
        f"This agrees with the paper, within {checks.RATIO_SDS} of its standard deviations, on {agreeing}."
        * bool(found),
        "The samples cannot be compared with the paper, whose rules of thumb can give a sample other "
        "settings than its whole set." * bool((report.datasets["kind"] == "sample").any()),
    )
    return Text(summary, *(_explain(report, check) for check in found if not check.passed))


def _explain(report: Report, check: checks.Check) -> str:
    if math.isnan(check.ours.value):
        return f"On {report.name(check.dataset)} the runs failed."
    single = report.quality(check.method)[check.dataset] / report.converged()[check.dataset].mean()
    sentences = [miss(report, check, single)]
    parameter = "epsilon" if check.method == "qkmeans" else "n_leaves"
    settings = checks.sweep(report, parameter, check.dataset)
    unweighted = settings[~settings["weight_leaves"]]
    if len(unweighted):
        matching = unweighted.loc[unweighted["loss"].between(*check.accepted), "value"]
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
            f"Q stops at the first iteration that fails to lower the loss, here after {figures(steps, 2)} "
            "iterations on average."
        )
    return " ".join(sentences)


def quality_after_table(report: Report) -> Table:
    counts = sorted(report.runs("quality_after")["n_deletions"].unique())
    means = report.runs("quality_after").groupby(["dataset", "method", "n_deletions"])[report.metrics].mean()

    def rows_of(dataset: str) -> Iterable[list[str]]:
        for method in (*PAPER_METHODS, *report.own_methods):
            for metric in report.metrics:
                scores = (means[metric].get((dataset, method, number), math.nan) for number in counts)
                yield [f"{report.look(method).name}, {METRICS[metric]}", *map(score_style(metric), scores)]

    return per_dataset(
        report,
        "quality_after",
        f"Mean quality on the remaining rows at ten iterations, by how many of the {report.requests} have "
        "been answered.",
        ["Method and score", *(f"{int(number):,}" for number in counts)],
        rows_of,
    )


def quality_after_plot(report: Report) -> Figure:
    methods = [*PAPER_METHODS, *report.own_methods]
    rises = [
        (ratio(*pair).value, after, report.look(method).name, report.label(dataset))
        for method, dataset in product(methods, report.names)
        for after, pair in checks.drift(report, method, "loss", dataset).items()
    ]
    title = "The loss after deletions"
    if worst := max((rise for rise in rises if math.isfinite(rise[0])), default=None):
        rise, after, who, where = worst
        title = (
            f"At worst, the mean loss is {higher(rise, 'before any deletion')}: for {who} on "
            f"{where}, after {count(after, 'request')}"
        )
    note = f"Loss on the remaining rows, at ten iterations, over {report.requests}. {RANGE}"
    figure = Figure("quality_after", title, panel_titles(report), note=note)
    for axes, dataset in zip(figure.axes, report.names, strict=True):
        runs = report.runs("quality_after", dataset=dataset)
        counts = np.unique(runs["n_deletions"])
        for shift, method in enumerate(methods, start=-1):
            own = runs[runs["method"] == method]
            places = np.searchsorted(counts, own["n_deletions"]) + 0.07 * shift
            curve(axes, own.assign(place=places), "place", "loss", report.look(method))
        axes.set_xticks(range(len(counts)), [figures(number, 1) for number in counts])
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(xlabel="Requests so far", ylabel="Loss")
    figure.legend()
    return report.keep(figure)
