"""A table as LaTeX that fits the text of an `article` page, and compiles with pdflatex in any language."""

import math
import re
from itertools import groupby

import numpy as np
from anyascii import anyascii

_LINE = 345.0  # points: the text width of `article`
_GAP = 6.0  # points between columns
_DIGIT = {"small": 4.63, "footnotesize": 4.26, "scriptsize": 3.99}  # a digit's width in points
_WIDTHS = dict.fromkeys(" .,:;'|!()[]ijlft", 0.7) | dict.fromkeys("mw±×%+@&", 1.7)  # in digits
_LONGEST_WORD = 22  # characters; a longer word may break anywhere
_LINES_IN_A_FLOAT = 32

_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "†": r"\dag{}",
        "–": "--",
    }
)
# pdflatex's default fonts have no other letters, so the rest are transliterated.
_UNKNOWN = re.compile("[^ -~±×†–À-ÏÑ-Ýß-ïñ-öø-ýÿ]")


def latex_table(
    name: str, caption: str, header: list[str], rows: list[list[str]], numeric: list[bool], note: str
) -> str:
    """A float, or a `longtable` where a page would not hold it. Its label is `tab:` and its name."""
    header, *rows = ([_plain(cell) for cell in row] for row in [header, *rows])
    groups = [(title, [row[1:] for row in members]) for title, members in groupby(rows, lambda row: row[0])]
    if len(groups) < len(rows) and len(header) > 2:  # a first cell that repeats becomes its rows' heading
        header, numeric = header[1:], numeric[1:]
    else:
        groups = [("", rows)]
    rows = [row for _, members in groups for row in members]
    size, widths = _fit(header, rows, numeric)
    layout = "".join(
        rf">{{\ragged{'left' if right else 'right'}\arraybackslash}}p{{{width / _LINE:.4f}\linewidth}}"
        for width, right in zip(widths, numeric, strict=True)
    )
    body = []
    for title, members in groups:
        if title:
            body.append(
                rf"\addlinespace\multicolumn{{{len(header)}}}{{@{{}}l}}{{\itshape {_escaped(title)}}} \\*"
            )
        body += map(_row, members)

    style = rf"\{size}\setlength{{\tabcolsep}}{{{_GAP / 2:g}pt}}"
    heading = rf"\caption{{{_escaped(_plain(caption))}}}\label{{tab:{name}}}"
    top = [r"\toprule", _row(header), r"\midrule"]
    footnote = rf"{{\footnotesize\raggedright\noindent {_escaped(_plain(note))}\par}}"
    height = len(groups) + sum(
        max(math.ceil(_width(cell) * _DIGIT[size] / width) for cell, width in zip(row, widths, strict=True))
        for row in rows
    )
    if height <= _LINES_IN_A_FLOAT:
        start = [r"% Needs \usepackage{booktabs,array}", rf"\begin{{table}}[htbp]\centering{style}", heading]
        start += [rf"\smallskip\begin{{tabular}}{{@{{}}{layout}@{{}}}}", *top]
        end = [r"\end{tabular}\par\smallskip", footnote, r"\end{table}"]
    else:
        start = [r"% Needs \usepackage{booktabs,array,longtable}", rf"\begingroup{style}"]
        start += [rf"\begin{{longtable}}{{@{{}}{layout}@{{}}}}", heading + r" \\"]
        start += [*top, r"\endfirsthead", *top, r"\endhead"]
        end = [r"\end{longtable}", footnote, r"\endgroup"]
    return "\n".join([*start, *body, r"\bottomrule", *end]) + "\n"


def _fit(header: list[str], rows: list[list[str]], numeric: list[bool]) -> tuple[str, np.ndarray]:
    """The largest font in which no number wraps, and the columns' widths in points."""
    columns = list(zip(header, *rows, strict=True))
    words = np.array([max(map(_width, _pieces(" ".join(column))), default=1) for column in columns])
    cells = np.maximum(words, [max(map(_width, column[1:]), default=0) for column in columns])
    wrapped = np.minimum(cells, np.maximum(16, 2 * np.sqrt(cells)))  # longer text gets a wider column
    needed = np.where(numeric, cells, np.maximum(words, wrapped))
    room = _LINE - 0.5 - _GAP * (len(header) - 1)
    size = next((size for size, digit in _DIGIT.items() if needed.sum() * digit <= room), "scriptsize")
    room /= _DIGIT[size]
    whole = np.maximum(cells, [_width(title) for title in header])
    widths = words * min(1, room / words.sum())
    for wanted in (needed, cells, whole):  # spend what room is left on the next wish
        missing = np.maximum(wanted - widths, 0)
        widths = widths + missing * min(1, max(0, room - widths.sum()) / max(missing.sum(), 1e-9))
    return size, widths * _DIGIT[size]


def _width(text: str) -> float:
    return 0.3 + sum(_WIDTHS.get(character, 1.55 if character.isupper() else 1.03) for character in text)


def _pieces(text: str) -> list[str]:
    return [word[:8] if len(word) > _LONGEST_WORD else word for word in text.split()]


def _plain(text: str) -> str:
    return _UNKNOWN.sub(lambda match: anyascii(match[0]), " ".join(text.split()))


def _escaped(text: str) -> str:
    def word(letters: str) -> str:
        joint = r"\allowbreak{}" if len(letters) > _LONGEST_WORD else ""
        return joint.join(_ESCAPES.get(letter, letter) for letter in letters)

    return " ".join(map(word, text.split()))


def _row(cells: list[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"
