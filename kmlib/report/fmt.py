"""How numbers and names are written. A value that is not known is a dash."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

MISSING = "–"
PROJECTED = "†"
Style = Callable[[float], str]


def figures(value: float, digits: int = 3) -> str:
    """`value` to `digits` significant figures, with an exponent only where it would be unreadable without."""
    if not math.isfinite(value):
        return MISSING
    if value and not 1e-6 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{_decimals(value, digits)}f}"


def _decimals(value: float, digits: int) -> int:
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return max(0, digits - 1 - exponent) if value else 0


def fixed(value: float) -> str:
    """A score or a ratio, to three decimals."""
    return f"{value:z.3f}" if math.isfinite(value) else MISSING


def score_style(metric: str) -> Style:
    return partial(figures, digits=4) if metric == "loss" else fixed


def times(value: float) -> str:
    return figures(value) + "×" if math.isfinite(value) else MISSING


def percent(share: float, decimals: int = 1) -> str:
    return f"{share:z,.{decimals}%}" if math.isfinite(share) else MISSING


def excess(ratio: float) -> str:
    """How far a ratio lies from one, as a signed percentage."""
    return f"{ratio - 1:+z,.1%}" if math.isfinite(ratio) else MISSING


def higher(ratio: float, than: str = "") -> str:
    """The same for a sentence: "3.0% higher", "3.0% lower" or "about the same", `than` something if given."""
    if not math.isfinite(ratio):
        return MISSING
    if excess(ratio) == excess(1):
        return "about the same" + f" as {than}" * bool(than)
    return f"{percent(abs(ratio - 1))} {'lower' if ratio < 1 else 'higher'}" + f" than {than}" * bool(than)


def milliseconds(seconds: float) -> str:
    return figures(1000 * seconds) + " ms" if math.isfinite(seconds) else MISSING


def setting(parameter: str, value: float) -> str:
    """A swept value. Epsilon is a power of two, and reads best as a fraction."""
    if math.isnan(value):
        return MISSING
    return f"1/{1 / value:,.0f}" if parameter == "epsilon" and value < 1 else f"{value:g}"


def mean_sd(replicates: pd.Series, digits: int | None = None) -> str:
    """Mean ± standard deviation: to `digits` significant figures, or else to three decimals."""
    mean, sd = replicates.mean(), replicates.std()
    if not math.isfinite(mean):
        return MISSING
    if digits and mean and not 1e-6 <= abs(mean) < 1e9:
        parts = [figures(value, digits) for value in (mean, sd)]
    else:
        decimals = _decimals(mean, digits) if digits else 3
        parts = [f"{value:z,.{decimals}f}" for value in (mean, sd)]
    return " ± ".join(parts) if math.isfinite(sd) else parts[0]


def marked(text: str, projected: object = True) -> str:
    """A cell with a dagger if it rests on a projected time."""
    return text + PROJECTED if projected and text != MISSING else text


def count(number: float, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str]) -> str:
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def escape(text: str) -> str:
    """A user's text, such that no Markdown dialect reads it as markup, mathematics or a table's border."""
    markup = r"[\\`*_\[\]<>|$&~#@]|:(?=//)|(?<=www)\."
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
