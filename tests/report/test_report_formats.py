"""A table's text stays text in every format."""

import csv
import io
from html.parser import HTMLParser

import mistune
import pytest

from kmlib.report._render._table import Link, Table

NAMES = [
    "<script>alert(1)</script>",
    "a|b & `c` *d* _e_ $f$ [g](h) ![i](j) ~~k~~",
    'größe, "net" \\input{x} 100% #1 ^2',
    "&amp; https://example.org",
]


class Cells(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.cells, self.tags, self._open = [], set(), False
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag in ("td", "th"):
            self.cells.append("")
            self._open = True

    def handle_endtag(self, tag):
        self._open &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._open:
            self.cells[-1] += data


def table_of(name):
    return Table("names", name, [name, "Value"], [[name, "-0.05 ± 0.01"]], name)


@pytest.mark.parametrize("name", NAMES)
def test_names_read_back_from_html_markdown_and_csv(name):
    table, expected = table_of(name), [name, "Value", name, "-0.05 ± 0.01"]
    for page in (table.html(), mistune.html(table.markdown())):
        parsed = Cells(page)
        assert parsed.cells == expected
        assert not parsed.tags & {"script", "a", "img", "em", "code", "del"}
    assert sum(csv.reader(io.StringIO(table.csv())), []) == expected


@pytest.mark.parametrize("name", ["=1+1", "+cmd", "-A1", "@SUM(A1)", "\t=1"])
def test_csv_holds_no_formula(name):
    assert list(csv.reader(io.StringIO(table_of(name).csv())))[1] == ["'" + name, "-0.05 ± 0.01"]


def test_latex_escapes_every_special_character():
    row = r"{[}\textbackslash{}input\{a\_b\}{]} \$ \& \% \# "
    row += r"\textasciicircum{}\textasciitilde{} & -0.05 $\pm$ 0.01 \\"
    assert row in table_of("[\\input{a_b}]\n\n$ & % # ^~").latex().splitlines()


def test_a_projected_time_brings_its_legend_to_every_format():
    table = Table("t", "Times", ["Method", "ms"], [["refit", "12.0†"]])
    assert all("projected" in text for text in (table.html(), table.markdown(), table.latex(), repr(table)))
    assert "projected" not in repr(Table("t", "Times", ["Method", "ms"], [["replay", "12.0"]]))


def test_only_html_shows_a_repeated_first_cell_once_and_follows_links():
    table = Table("t", "", ["Set", "Claim"], [["A", Link("x", "02.ipynb#y")], ["A", "z"]])
    assert Cells(table.html()).cells[2:] == ["A", "x", "", "z"]
    assert '<a href="02.ipynb#y">' in table.html()
    assert table.csv().splitlines()[1:] == ["A,x", "A,z"]
