"""Joining executed notebooks into one page that runs no script and loads nothing."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup, Tag
from latex2mathml.converter import convert as to_mathml
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

_TITLE = "Making AI Forget You, reproduced"
_PLUMBING_TAGS = {"parameters", "injected-parameters", "setup"}
_EXHIBIT_CALL = re.compile(r"(tables|plots|findings|toys|report)\.\w+\(.*\)")
_FULL_PAGE = "full-report.html"  # A quick run writes it beside its own page.
_PROSE_FROM = 80  # characters; on a phone, a table with such a cell shows each row as a paragraph
_HEADINGS = ["h1", "h2", "h3", "h4", "h5"]
# The browser itself then refuses every script and every load, whatever a notebook's output holds.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: {subject}</title>
<link rel="icon" href="data:,">
<style>
{style}
</style>
</head>
<body>
<header><h1>{title}</h1><p>{subject}</p><a class="back" href="#contents">Contents</a></header>
<main>
{chapters}
</main>
<nav id="contents" aria-label="Contents"><h2>Contents</h2><ol start="0">{contents}</ol></nav>
</body>
</html>
"""


def render_report(notebooks: Sequence[Path], subject: str) -> str:
    """The page for these executed notebooks. `subject` is plain text that goes under the title."""
    chapters = {path.stem: _chapter(path) for path in notebooks}
    anchors = {str(tag["id"]) for chapter in chapters.values() for tag in chapter.select("[id]")}
    for name, chapter in chapters.items():
        _point_links_into_page(chapter, name, anchors)
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return _PAGE.format(
        policy=_POLICY,
        title=_TITLE if len(chapters) > 1 else "kmlib",
        subject=escape(subject),
        style=HtmlFormatter().get_style_defs(".highlight") + "\n" + style,
        contents="".join(_contents_entry(name, chapter) for name, chapter in chapters.items()),
        chapters="\n".join(map(str, chapters.values())),
    )


class _Renderer(IPythonRenderer):
    """Jupyter's Markdown, with MathML in place of the TeX that a script would have to typeset."""

    def inline_math(self, body: str) -> str:
        return to_mathml(body)

    def block_math(self, body: str) -> str:
        # latex2mathml garbles `aligned`, but knows its twin.
        formula = to_mathml(body.replace("{aligned}", "{align*}"), display="block")
        return f'<span class="formula">{formula}</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")


def _renderer(attachments: Any = None) -> _Renderer:
    return _Renderer(escape=False, exclude_anchor_links=True, attachments=attachments)


def _markdown(source: str, attachments: Any = None) -> str:
    return MarkdownWithMath(renderer=_renderer(attachments)).render(source)


def _chapter(path: Path) -> BeautifulSoup:
    body = "\n".join(map(_cell, nbformat.read(path, as_version=4).cells))
    back = '<p class="back"><a href="#contents">Contents</a></p>'
    chapter = BeautifulSoup(f'<section id="{escape(path.stem)}">{body}{back}</section>', "html.parser")
    for tag in chapter.select("script, style, link, meta, iframe, object, embed, img:not([src^='data:'])"):
        tag.extract()
    _let_tables_scroll(chapter)
    _name_and_demote_headings(chapter, path.stem)
    return chapter


def _cell(cell: NotebookNode) -> str:
    if cell.cell_type == "raw" or _PLUMBING_TAGS.intersection(cell.metadata.get("tags", [])):
        return ""
    if cell.cell_type == "markdown":
        return _markdown(cell.source, cell.get("attachments"))
    code = _renderer().block_code(cell.source, "python")
    outputs = "".join(map(_output, cell.outputs))
    # Code that teaches is there to be read. A call that only fetches an exhibit is not.
    if "stored" in cell.metadata.get("tags", []) or _EXHIBIT_CALL.fullmatch(cell.source.strip()):
        return f"<details><summary>Code</summary>{code}</details>{outputs}"
    return code + outputs


def _output(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        return _figure(data["image/png"], output.metadata.get("image/png", {}))
    if "text/html" in data:
        return data["text/html"]
    if "text/markdown" in data:
        return _markdown(data["text/markdown"])
    return f"<pre>{escape(strip_ansi(data.get('text/plain', output.get('text', ''))))}</pre>"


def _figure(png_base64: str, metadata: dict[str, Any]) -> str:
    alt = escape(metadata.get("alt", "Figure"))
    width = f' width="{int(metadata["width"])}"' if "width" in metadata else ""
    image = f'<img alt="{alt}"{width} src="data:image/png;base64,{png_base64.strip()}">'
    caption = f'<figcaption aria-hidden="true">{alt}</figcaption>'
    return f'<figure>{caption}<div class="scroll" tabindex="0">{image}</div></figure>'


def _let_tables_scroll(chapter: BeautifulSoup) -> None:
    for table in chapter.select("table"):
        frame = table.wrap(chapter.new_tag("div", attrs={"class": "scroll", "tabindex": "0"}))
        if caption := table.caption:
            # Outside the frame, the caption wraps to the screen and not to the table.
            caption.name, caption.attrs = "p", {"class": "caption"}
            table["aria-label"] = caption.get_text()
            frame.insert_before(caption)
        if table.find_parent(class_="kmlib-table"):
            _head_groups(chapter, table)
        if any(len(cell.get_text()) > _PROSE_FROM for cell in table.select("td")):
            table["class"] = "prose"
            titles = [title.get_text() for title in table.select("thead th")]
            for row in table.select("tbody tr"):
                for title, cell in zip(titles, row.select("td"), strict=False):
                    cell["data-title"] = title


def _head_groups(chapter: BeautifulSoup, table: Tag) -> None:
    """Turn a first column that names groups of rows into headings, so that each row starts with its label."""
    header, *rows = table.select("tr")
    titles, firsts = header.select("th"), [row.select("td")[0] for row in rows]
    if len(titles) < 3 or all(cell.get_text() for cell in firsts):
        return
    titles[0].extract()
    for row, cell in zip(rows, firsts, strict=True):
        if text := cell.extract().get_text():
            heading = chapter.new_tag("th", attrs={"colspan": str(len(titles) - 1), "scope": "rowgroup"})
            heading.append(chapter.new_tag("span", string=text))
            row.insert_before(heading)
            heading.wrap(chapter.new_tag("tr", attrs={"class": "group"}))


def _anchor(notebook: str, heading: str) -> str:
    # Jupyter's anchor for a heading is its text with hyphens for spaces.
    return notebook + "--" + re.sub(r"\s", "-", heading.strip()) if heading else notebook


def _name_and_demote_headings(chapter: BeautifulSoup, notebook: str) -> None:
    taken = set()
    for heading in chapter.find_all(_HEADINGS):
        anchor = _anchor(notebook, heading.get_text())
        while anchor in taken:
            anchor += "-again"
        taken.add(anchor)
        heading["id"] = anchor
        heading.name = f"h{int(heading.name[1]) + 1}"


def _point_links_into_page(chapter: BeautifulSoup, notebook: str, anchors: set[str]) -> None:
    for link in chapter.select("a[href]:not(.back a)"):
        address = urlsplit(str(link["href"]))
        if address.scheme in ("http", "https", "mailto"):
            continue
        if Path(address.path).name == _FULL_PAGE:
            link["href"] = address._replace(path=_FULL_PAGE).geturl()
            continue
        target = Path(unquote(address.path)).name.removesuffix(".ipynb") or notebook
        found = [
            anchor for anchor in (_anchor(target, unquote(address.fragment)), target) if anchor in anchors
        ]
        if found:
            link["href"] = f"#{found[0]}"
        else:
            link.unwrap()  # A file beside the notebooks does not travel with the page.


def _contents_entry(notebook: str, chapter: BeautifulSoup) -> str:
    def link(anchor: str, heading: Tag | None) -> str:
        return f'<a href="#{escape(anchor)}">{escape(heading.get_text() if heading else anchor)}</a>'

    parts = "".join(f"<li>{link(str(heading['id']), heading)}</li>" for heading in chapter.select("h3"))
    return f"<li>{link(notebook, chapter.h2)}<ul>{parts}</ul></li>"
