"""The README's example runs, its figures were measured, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme_example_forgets(tmp_path, monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    assert len(names["model"].ids_) == len(names["X"]) - 2
    saved = (tmp_path / "segments.kmlib").read_bytes()
    assert b'"c-78"' in saved and b'"c-77"' not in saved


def test_the_readme_repeats_only_measured_speedups():
    sources = [ROOT / "docs" / "speed.md", *(ROOT / "notebooks").glob("*.ipynb")]
    measured = {f for path in sources for f in re.findall(r"([\d.]+)[×x]", path.read_text("utf-8"))}
    quoted = set(re.findall(r"([\d.]+)×", PAGES[0].read_text("utf-8")))
    assert quoted and quoted <= measured


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
