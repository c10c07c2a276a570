"""A table of text, written as HTML, CSV, Markdown and LaTeX. No cell is ever read as markup."""

import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._analysis._numbers import MISSING
from ._latex import latex_table
from ._text import escape_markdown

PROJECTED = "†"

_NUMBER = re.compile(rf"[-+]?\d(?:[-+\d.,e%×± \[\]()/{PROJECTED}]|to )*")
_LONGEST_NUMBER = 40  # characters
_LEGENDS = {
    r"(^|[\d%×] )\[[-+]?\d\S*, [-+]?\d\S*\]": "Square brackets hold a 95% interval.",
    r"\([-+]?\d\S* to [-+]?\d\S*\)": "Round brackets hold the range of the replicates.",
    f"{PROJECTED}$": f"{PROJECTED} Rests on a projected time: not every request was timed.",
    f"^{MISSING}$": f"A dash ({MISSING}) stands for a value that was not measured or not published.",
}


def marked(text: str, projected: bool) -> str:
    return text + PROJECTED if projected and text != MISSING else text


@dataclass(frozen=True)
class Link:
    text: str
    target: str

    def __str__(self) -> str:
        return self.text


Cell = str | Link


@dataclass(frozen=True, repr=False)
class Table:
    """`name` is the stem of its files."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def files(self) -> dict[str, bytes]:
        texts = {"html": self._page(), "csv": self.csv(), "md": self.markdown(), "tex": self.latex()}
        texts["csv"] = "\ufeff" + texts["csv"]  # Without this mark, Excel does not read UTF-8.
        return {
            f"tables/{self.name}.{suffix}": text.encode(errors="replace") for suffix, text in texts.items()
        }

    def html(self) -> str:
        styles = [
            ' style="text-align:right;white-space:nowrap"' if numeric else ' style="text-align:left"'
            for numeric in self._numeric_columns()
        ]

        def line(cells: Sequence[Cell], tag: str) -> str:
            inner = (
                f"<{tag}{style}>{_html(cell)}</{tag}>" for cell, style in zip(cells, styles, strict=True)
            )
            return f"<tr>{''.join(inner)}</tr>"

        # A first cell that repeats is shown once, so that its rows read as a group.
        body = [
            line(["", *row[1:]] if index and row[0] == self.rows[index - 1][0] else row, "td")
            for index, row in enumerate(self.rows)
        ]
        note = f'<p class="kmlib-note"><small>{_html(self._note())}</small></p>' if self._note() else ""
        return "\n".join(
            [
                '<div class="kmlib-table mathjax_ignore tex2jax_ignore"><table>',
                f'<caption style="caption-side:top;text-align:left">{_html(self.caption)}</caption>',
                f"<thead>{line(self.header, 'th')}</thead><tbody>",
                *body,
                f"</tbody></table>{note}</div>",
            ]
        )

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows([_csv(str(cell)) for cell in row] for row in [self.header, *self.rows])
        return text.getvalue()

    def markdown(self) -> str:
        rule = ["--:" if numeric else ":--" for numeric in self._numeric_columns()]
        header, *body = ([_markdown(cell) for cell in row] for row in [self.header, *self.rows])
        grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])
        return "\n\n".join(filter(None, [_markdown(self.caption), grid, _markdown(self._note())])) + "\n"

    def latex(self) -> str:
        header, *rows = ([str(cell) for cell in row] for row in [self.header, *self.rows])
        return latex_table(self.name, self.caption, header, rows, self._numeric_columns(), self._note())

    def _page(self) -> str:
        return f'<!doctype html>\n<meta charset="utf-8">\n<title>{self.name}</title>\n{self.html()}\n'

    def _columns(self) -> list[tuple[Cell, ...]]:
        return list(zip(self.header, *self.rows, strict=True))

    def _numeric_columns(self) -> list[bool]:
        def holds_numbers(cells: Sequence[Cell]) -> bool:
            texts = [str(cell) for cell in cells if cell not in ("", MISSING, "NA")]
            return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in texts) > len(texts) and all(
                len(text) <= _LONGEST_NUMBER for text in texts
            )

        return [holds_numbers(column[1:]) for column in self._columns()]

    def _note(self) -> str:
        cells = "\n".join(str(cell) for row in self.rows for cell in row)
        legends = (legend for mark, legend in _LEGENDS.items() if re.search(mark, cells, re.MULTILINE))
        return " ".join(filter(None, [self.note.strip(), *legends]))

    def _repr_html_(self) -> str:
        return self.html()

    def __repr__(self) -> str:
        lines = (" | ".join(map(str, row)) for row in [self.header, *self.rows])
        return "\n".join(filter(None, [self.caption, *lines, self._note()]))


def _html(cell: Cell) -> str:
    if isinstance(cell, Link):
        return f'<a href="{html.escape(cell.target)}">{html.escape(cell.text)}</a>'
    return html.escape(cell)


def _markdown(cell: Cell) -> str:
    text = str(cell)
    return text if _NUMBER.fullmatch(text) else escape_markdown(text)


def _csv(text: str) -> str:
    """A cell that a spreadsheet shows as it is meant, and takes for neither a formula nor a date."""
    if fraction := re.fullmatch(r"1/([1-9][\d,]*)", text):
        return f"{1 / int(fraction[1].replace(',', '')):.12g}"
    if re.fullmatch(r"[-+]?\d+(\.\d+)?(e[-+]\d+)?%?", text):
        return text
    if _NUMBER.fullmatch(text):
        return re.sub("^-", "\N{MINUS SIGN}", text.removeprefix("+"))
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
