"""Computed prose."""

import re
from collections.abc import Iterable

_WORDS = ("none", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Text:
    """Markdown paragraphs that a notebook displays. Empty paragraphs are dropped."""

    def __init__(self, *paragraphs: str) -> None:
        self.markdown = "\n\n".join(filter(None, paragraphs))

    def _repr_markdown_(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return self.markdown


def escape_markdown(text: str) -> str:
    """Text that no Markdown dialect reads as markup, mathematics or a table's border."""
    markup = r"[\\`*_\[\]<>|$&~#@–]|:(?=//)|(?<=www)\."
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def listing(items: Iterable[str]) -> str:
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def count(number: float, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def spelled(number: int) -> str:
    """A small count as a word, so that the digits in a sentence are its measurements."""
    return _WORDS[number] if number < len(_WORDS) else f"{number:,}"


def share_of(part: int, whole: int, noun: str) -> str:
    """As in "all four data sets", "one of the four data sets" or "none of the four data sets"."""
    if whole == 1:
        return f"the one {noun}" if part else f"no {noun}"
    if whole == 2 and part != 1:
        return f"both {noun}s" if part else f"neither {noun}"
    if part == whole:
        return f"all {spelled(whole)} {noun}s"
    return f"{spelled(part)} of the {spelled(whole)} {noun}s"
