"""Computed prose."""

import re
from collections.abc import Iterable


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
    markup = r"[\\`*_\[\]<>|$&~#@]|:(?=//)|(?<=www)\."
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def listing(items: Iterable[str]) -> str:
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def count(number: float, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"
