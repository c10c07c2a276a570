"""The README's example runs, its figures were measured, and the manual's links lead somewhere."""

import re
from pathlib import Path

import nbformat
import pytest

import kmlib

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme_example_forgets(tmp_path, monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    with kmlib.Store("segments.db") as store:
        assert len(store.model.ids_) == len(names["X"]) - 2
    saved = (tmp_path / "segments.db").read_bytes()
    assert b'"c-78"' in saved and b'"c-77"' not in saved


def speedups(text):
    return set(re.findall(r"(?<![\w.,])(\d[\d,]*(?:\.\d+)?)(?:×|x\b| times\b)", text))


def written_outputs(path, kind):
    """What a notebook's cells computed, as text. Its prose was typed, and its images match anything."""
    for cell in nbformat.read(path, as_version=4).cells:
        for output in cell.get("outputs", []):
            yield output.get("data", {}).get(kind, "")


def test_the_readme_repeats_only_measured_speedups():
    # Only the overview's tables count: among the figures of all tables, a wrong one would turn up by chance.
    texts = [(ROOT / "docs" / "speed.md").read_text("utf-8")]
    texts += written_outputs(ROOT / "notebooks" / "00_overview.ipynb", "text/plain")
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        texts += written_outputs(path, "text/markdown")
    measured = speedups(" ".join(texts))
    quoted = speedups(PAGES[0].read_text("utf-8"))
    assert quoted and quoted - measured == set()


def test_a_speedup_is_read_whole():
    assert speedups("1,190× and 2.5x, 12 times; iVBOR999xK, 3 x 4") == {"1,190", "2.5", "12"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
