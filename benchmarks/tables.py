"""Markdown for the stored measurements of each section."""

import numpy as np
import pandas as pd

from .markdown import count, duration, fractions, losses, megabytes, number, paragraphs, spread, table, times
from .peers import PEERS

_PROJECTED = "\\* Projected: a run met its time limit, and its other requests count at the mean so far."
_REFITS_PROJECTED = "A refit per request is projected from the time of one fit."
_BOTH_LOSSES = "Loss (kmlib / scikit-learn)"


def hardware(rows: pd.DataFrame) -> str:
    setups = rows[["processor", "threads", "versions"]].drop_duplicates().itertuples(index=False)
    lines = [
        f"Measured on {processor} with {threads} threads; {versions}."
        for processor, threads, versions in setups
    ]
    if rows.code.nunique() > 1:
        lines.append(f"The figures come from {rows.code.nunique()} versions of the code.")
    return "\n".join(lines)


def fit(rows: pd.DataFrame) -> str:
    columns, fastest = _beside_peers(rows)
    reading = rows.read_seconds * (rows.n_iter + 2)  # one pass is the copy, and one finds the labels
    columns["Reading once per pass"] = reading.map(duration)
    return paragraphs(table(rows, columns), spread("Over the fastest peer", fastest / rows.kmlib_seconds))


def many(rows: pd.DataFrame) -> str:
    columns, fastest = _beside_peers(rows)
    k = {"k": rows.k.map(count)}
    texts = [table(rows, k | columns), spread("The fit, over the fastest peer", fastest / rows.kmlib_seconds)]
    projected = False
    for kind, label in (("row", "one row"), ("author", "one author")):
        run = rows.filter(regex=f"^{kind}_").rename(columns=lambda name: name.partition("_")[2])
        speedups, projected = fastest / run.mean_seconds, projected or _cut_short(run).any()
        columns = {
            f"Deleting {label}, mean": _marked(run.mean_seconds.map(duration), run),
            "Median": run.median_seconds.map(duration),
            "Reseeded or refitted": fractions(run.refits, run.n_timed),
            "Over the fastest peer's fit": _marked(speedups.map(times), run),
            "Our fit with seeding": run.fit_seconds.map(duration),
            "Over our fit": _marked((run.fit_seconds / run.mean_seconds).map(times), run),
            "Loss (kmlib / that peer)": losses(run.loss, _fastest_peer(rows)[1]),
        }
        subject = f"Deleting {label}, over the fastest peer's fit{_partly(run)}"
        texts += [table(rows, k | columns), spread(subject, speedups)]
    return paragraphs(*texts, _PROJECTED * bool(projected))


def default_fits(rows: pd.DataFrame) -> str:
    groups = rows.groupby(["title", "k"], sort=False)
    means = groups.mean(numeric_only=True).reset_index()
    errors = groups[["kmlib_loss", "sklearn_loss"]].sem().to_numpy()
    noise = np.hypot(*errors.T) / means.sklearn_loss
    gaps = means.kmlib_loss / means.sklearn_loss - 1
    extra = {
        "Our loss differs by": [f"{gap:+.2%} ± {error:.2%}" for gap, error in zip(gaps, noise, strict=True)],
        "Iterations": [f"{a:.0f} / {b:.0f}" for a, b in zip(means.n_iter, means.sklearn_n_iter, strict=True)],
        "k": means.k,
        "Seeds": groups.size().to_numpy(),
    }
    return duel(means, extra)


def duel(rows: pd.DataFrame, extra: dict | None = None) -> str:
    speedups = rows.sklearn_seconds / rows.kmlib_seconds
    columns = {
        "kmlib": rows.kmlib_seconds.map(duration),
        "scikit-learn": rows.sklearn_seconds.map(duration),
        "Speed-up": speedups.map(times),
    }
    if "kmlib_loss" in rows:
        columns[_BOTH_LOSSES] = losses(rows.kmlib_loss, rows.sklearn_loss)
    return paragraphs(table(rows, columns | (extra or {})), spread("Speed-up", speedups))


def agreement(rows: pd.DataFrame) -> str:
    return duel(rows, {"Relative gap in loss": rows.loss_gap.map(number)})


def mixture(rows: pd.DataFrame) -> str:
    extra = {
        "Input": rows["dtype"],
        "EM steps": rows.n_iter,
        "Rounds timed": rows.rounds,
        "Relative gap in log-likelihood": rows.likelihood_gap.map(number),
    }
    return duel(rows, extra)


def requests(rows: pd.DataFrame) -> str:
    """Streams of deletions beside a refit per request, by scikit-learn and, if measured, by us."""
    keys = [key for key in ("title", "method") if key in rows]
    rows = _over_seeds(rows, keys)
    speedups = rows.sklearn_seconds / rows.amortized_seconds
    columns = {key.title(): rows[key] for key in keys[1:]} | {
        "Amortized": _marked(rows.amortized_seconds.map(duration), rows),
        "Median request": rows.median_seconds.map(duration),
        "Refits": fractions(rows.refits, rows.n_timed),
        "scikit-learn refit": rows.sklearn_seconds.map(duration),
        "Over scikit-learn": _marked(speedups.map(times), rows),
        "Over our refit": (rows.get("kmlib_seconds", rows.fit_seconds) / rows.amortized_seconds).map(times),
        _BOTH_LOSSES: losses(rows.loss, rows.sklearn_loss),
        "Seeds": rows.n_seeds,
    }
    methods = rows.groupby(rows.get("method", pd.Series("kmlib", rows.index)), sort=False)
    spreads = [spread(f"{name} over scikit-learn{_partly(of)}", speedups[of.index]) for name, of in methods]
    return paragraphs(table(rows, columns), *spreads, _REFITS_PROJECTED, _note(rows))


def insertion(rows: pd.DataFrame) -> str:
    deleted, inserted = (_over_seeds(rows[rows.request == kind], ["title"]) for kind in ("delete", "insert"))
    ratios = inserted.amortized_seconds / deleted.amortized_seconds
    columns = {
        "Deletion, amortized": _marked(deleted.amortized_seconds.map(duration), deleted),
        "Insertion, amortized": _marked(inserted.amortized_seconds.map(duration), inserted),
        "Insertion over deletion": ratios.map(times),
        "Insertions that refitted": fractions(inserted.refits, inserted.n_timed),
        "Seeds": inserted.n_seeds,
    }
    subject = f"Insertion over deletion{_partly(rows)}"
    return paragraphs(table(deleted, columns), spread(subject, ratios), _note(rows))


def batch(rows: pd.DataFrame) -> str:
    ratios = rows[["first_seconds", "later_seconds"]].max(axis=1) / rows.fit_seconds
    columns = {
        "Method": rows.method,
        "Fit": rows.fit_seconds.map(duration),
        "Batch as the first request": rows.first_seconds.map(duration),
        "Batch as the second": rows.later_seconds.map(duration),
        "Slower batch over fit": ratios.map(times),
    }
    return table(rows, columns)


def file(rows: pd.DataFrame) -> str:
    steps = {step.title(): rows[f"{step}_seconds"] for step in ("load", "delete", "save")}
    columns = {
        "File": rows.file_bytes.map(megabytes),
        **{step: taken.map(duration) for step, taken in steps.items()},
        "Fit": rows.fit_seconds.map(duration),
        "All three over fit": (pd.DataFrame(steps).sum(axis=1) / rows.fit_seconds).map(times),
    }
    return table(rows, columns)


def shell(rows: pd.DataFrame) -> str:
    columns = {
        "Command": rows.command,
        "Time": rows.seconds.map(duration),
        "Peak of the process": rows.peak_bytes.map(megabytes),
        "Model file": rows.file_bytes.map(megabytes),
    }
    return table(rows, columns)


def memory(rows: pd.DataFrame) -> str:
    columns = {"Model": rows.method, "k": rows.k.map(count), "Iterations": rows.n_iter}
    columns["Fit"] = rows.fit_seconds.map(duration)
    if rows.n_timed.any():
        columns |= {
            "Requests run": rows.n_timed.map(count),
            "Median request": rows.median_seconds.map(duration),
        }
    columns |= {
        "Input": rows.input_bytes.map(megabytes),
        "Memory added": rows.added_bytes.map(megabytes),
        "Added over input": (rows.added_bytes / rows.input_bytes).map(times),
    }
    return table(rows, columns)


def growth(rows: pd.DataFrame) -> str:
    measures = {"fit_seconds": "time to fit", "added_bytes": "memory", "median_seconds": "time for a request"}
    small, large = rows.iloc[0], rows.iloc[1]
    ratios = [
        f"{times(large[key] / small[key])} the {name}" for key, name in measures.items() if small[key] > 0
    ]
    return paragraphs(memory(rows), f"Ten times the rows take {', '.join(ratios)}.")


def startup(rows: pd.DataFrame) -> str:
    columns = {
        "Import and fit, cached": rows.cached_seconds.map(duration),
        "The first time, compiling": rows.compile_fit_seconds.map(duration),
        "Then compiling deletion and the other four estimators": rows.compile_rest_seconds.map(duration),
    }
    return table(rows, columns)


def _peer_seconds(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({peer: rows[f"{peer}_seconds"] for peer in PEERS if f"{peer}_seconds" in rows})


def _fastest_peer(rows: pd.DataFrame) -> tuple[pd.Series, list[float]]:
    """The time and the loss of each row's fastest peer."""
    peers = _peer_seconds(rows)
    return peers.min(axis=1), [rows[f"{peer}_loss"][row] for row, peer in peers.idxmin(axis=1).items()]


def _beside_peers(rows: pd.DataFrame) -> tuple[dict, pd.Series]:
    fastest, their_losses = _fastest_peer(rows)
    columns = {
        "Iterations": rows.n_iter,
        "kmlib": rows.kmlib_seconds.map(duration),
        **{PEERS[str(peer)]: taken.map(duration) for peer, taken in _peer_seconds(rows).items()},
        "Over the fastest peer": (fastest / rows.kmlib_seconds).map(times),
        "Loss (kmlib / that peer)": losses(rows.kmlib_loss, their_losses),
    }
    return columns, fastest


def _over_seeds(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean over seeds, with the requests counted over all of them."""
    groups = rows.groupby(keys, sort=False)
    totals = groups[["refits", "n_timed", "n_requests"]].sum()
    return groups.mean(numeric_only=True).assign(**totals, n_seeds=groups.size()).reset_index()


def _cut_short(runs: pd.DataFrame) -> pd.Series:
    return runs.n_timed < runs.n_requests


def _marked(cells: pd.Series, runs: pd.DataFrame) -> pd.Series:
    return cells + _cut_short(runs).map({True: "\\*", False: ""})


def _partly(runs: pd.DataFrame) -> str:
    return " (partly projected)" if _cut_short(runs).any() else ""


def _note(runs: pd.DataFrame) -> str:
    return _PROJECTED if _cut_short(runs).any() else ""
