"""How the tables print their figures."""

from collections.abc import Iterable
from statistics import geometric_mean

import pandas as pd


def table(rows: pd.DataFrame, columns: dict) -> str:
    """A Markdown table whose first column is each row's title."""
    frame = pd.DataFrame({"Data": rows.title, **columns}).astype(str)
    lines = [list(frame.columns), ["---"] * frame.shape[1], *frame.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def spread(subject: str, ratios: pd.Series) -> str:
    """A sentence on a column of ratios."""
    if len(ratios) < 2:
        return ""
    mean, lowest, highest = map(times, (geometric_mean(ratios), ratios.min(), ratios.max()))
    return f"{subject}: {mean} as a geometric mean, from {lowest} to {highest}."


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def count(value: float) -> str:
    return f"{value:,.0f}"


def times(ratio: float) -> str:
    return f"{number(ratio)}x"


def duration(seconds: float) -> str:
    if pd.isna(seconds):
        return "not run"
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1e3)} ms"


def megabytes(n_bytes: float) -> str:
    return f"{number(n_bytes / 1e6)} MB"


def losses(ours: Iterable[float], theirs: Iterable[float]) -> list[str]:
    def loss(value: float) -> str:
        return count(value) if value >= 10_000 else f"{value:.5g}"

    return [f"{loss(our)} / {loss(their)}" for our, their in zip(ours, theirs, strict=True)]


def fractions(parts: Iterable[float], wholes: Iterable[float]) -> list[str]:
    return [f"{count(part)} of {count(whole)}" for part, whole in zip(parts, wholes, strict=True)]
