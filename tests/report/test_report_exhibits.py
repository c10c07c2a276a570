"""The numbers behind the tables and plots, and the files that they become."""

import re
import shutil
import subprocess
from pathlib import Path

import nbformat
import numpy as np
import pytest
from invented_study import SHAPES, InventedStudy

from kmlib._resources import notebooks_dir
from kmlib.report import Report, findings, plots, tables
from kmlib.report._analysis._verdicts import CLAIMS, verdict
from kmlib.report._render._figure import Figure
from kmlib.report._render._table import Table
from kmlib.study import Study

NOTEBOOKS = {path.name: nbformat.read(path, 4).cells for path in sorted(notebooks_dir().glob("*.ipynb"))}
RELEASED = Path(__file__).parents[1] / "released" / "49e4bae" / "results"


def calls(cells):
    return [
        cell.source
        for cell in cells
        if cell.cell_type == "code" and cell.source.startswith(("findings.", "plots.", "tables."))
    ]


OWN_CALLS = calls(NOTEBOOKS.pop("own_table.ipynb"))
CALLS = sorted({call for cells in NOTEBOOKS.values() for call in calls(cells)})


def exhibits(report, calls=CALLS):
    return {
        call: eval(call, {"findings": findings, "plots": plots, "tables": tables, "report": report})
        for call in calls
    }


@pytest.fixture(scope="module")
def report():
    return Report(InventedStudy(("celltype", "mnist", "botnet", "gaussian")))


def marks(axes, label):
    (bars,) = [container for container in axes.containers if container.get_label() == label]
    return np.array(bars.lines[0].get_xdata(), dtype=float)


def curves(axes):
    return [np.array(container.lines[0].get_xydata(), dtype=float) for container in axes.containers]


def test_our_rows_stand_above_the_published_ones(report):
    rows = tables.report_quality(report, "loss").rows
    assert rows[2] == ["MNIST", "Ours", "39.40 ± 0.39", "43.34 ± 0.43", "39.79 ± 0.40", "51.22 ± 0.51"]
    assert rows[3] == ["MNIST", "Report", "39.4 ± 0.169", "NA", "39.338 ± 0.0940", "NA"]
    assert [row[0] for row in rows[4:]] == ["Botnet (sample, 8,800 rows)"] * 2 + ["Gaussian (synthetic)"]


def test_each_time_table_takes_its_own_stream_and_procedure(report):
    assert tables.paper_times(report).rows[0][2:] == ["1,001 ± 10†", "2.00 ± 0.02†", "20.0 ± 0.2"]
    assert tables.report_times(report, rerun=True).rows[0][2:] == ["1,100 ± 11†", "101 ± 1†", "119 ± 1"]
    assert tables.report_times(report).rows[0][2:] == [
        "1,100 ± 11†",
        "3,100 ± 31†",
        "1,600 ± 16†",
        "9,100 ± 91†",
    ]


def test_speedups_keep_code_and_algorithm_apart(report):
    assert tables.speedups(report).rows[0][1:] == ["4.00×†", "1,334×†", "400×†", "800×†"]
    assert tables.algorithm_speedups(report).rows[0][-1] == "200×†"


def test_the_headline_compares_like_with_like_and_shows_both_losses(report):
    figure = plots.headline(report)
    speed, loss = figure.axes
    assert "200 times as fast" in figure.title and "loss is 0.4% higher" in figure.title
    assert marks(speed, "kmlib.sklearn.KMeans, by exact replay") == pytest.approx(4.001 / 0.02)
    assert marks(loss, "kmlib.sklearn.KMeans, by exact replay") == pytest.approx(0.4)
    assert tables.defaults(report).rows[1] == [
        "MNIST",
        "200×†",
        "133×†",
        "+0.4%",
        "40.0",
        "8,002†",
        "39.56",
        "39.40",
    ]


def test_a_speedup_at_ten_iterations_stands_beside_its_loss(report):
    speed, loss = plots.methods(report).axes
    assert marks(speed, "Exact replay") == pytest.approx(1.001 / 0.005)
    assert marks(loss, "Exact replay") == pytest.approx(0)
    assert marks(loss, "Q with replay") == pytest.approx(100 * (1.05 / 1.01 - 1))


def test_the_other_plots_hold_the_measurements(report):
    assert curves(plots.trajectory(report).axes[0])[-1] == pytest.approx(
        np.array([[1, 1004], [10, 104], [100, 14], [1000, 5]])
    )
    assert curves(plots.convergence(report).axes[0])[0] == pytest.approx(
        np.array([[5, 4], [10, 1], [20, 0], [300, 0]])
    )
    assert curves(plots.scaling(report).axes[3])[0] == pytest.approx(np.array([[10, 4], [100, 40]]))
    assert curves(plots.quality_after(report).axes[1])[1][:, 1] == pytest.approx(39.4 * 1.05)
    assert marks(plots.baselines(report).axes[0], "Mixture") == pytest.approx(30)
    assert marks(plots.loss_ratios(report).axes[0], "DC-k-means") == pytest.approx(2)
    loss, time = plots.sweep(report, "epsilon").axes[:2]
    assert [tick.get_text() for tick in loss.get_xticklabels()] == ["1/64", "1/32", "1/16"]
    assert curves(loss)[0][:, 1] == pytest.approx([2.5, 5, 10])
    assert curves(time)[0][:, 1] == pytest.approx([14, 7, 3.5])
    assert np.array(plots.audit(report).axes[0].collections[-1].get_offsets())[:, 0] == pytest.approx(0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "study",
    [
        lambda: InventedStudy(("own",), replicates=1, requests=3, labelled=False),
        lambda: InventedStudy(("own",), replicates=2).change("quality", "seed >= 0", "loss", 0.0),
        lambda: InventedStudy(("mnist", "covtype")).fail(
            "dataset == 'mnist' or method in ('gmm', 'qkmeans')"
        ),
        lambda: Study.read(RELEASED),
    ],
    ids=["tiny table", "zero loss", "failed runs", "released folder"],
)
def test_every_exhibit_copes(study):
    report = Report(study())
    for call, exhibit in exhibits(report, CALLS + OWN_CALLS * report.is_own).items():
        assert not re.search(r"\b(nan|inf)\b", repr(exhibit)), call
        assert (SHAPES["own"][0] in repr(exhibit)) <= ("conditions" in call or "own_code" in call)
        if call.startswith("findings."):
            assert "–" not in repr(exhibit), call
        if isinstance(exhibit, Figure):
            assert all(axes.get_xlabel() for axes in exhibit.axes), call


def test_exhibits_are_saved_only_with_a_folder_and_look_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = InventedStudy(("own",))
    shown = plots.headline(Report(study)), tables.conditions(Report(study))
    assert not list(tmp_path.iterdir())

    report = Report(study, "a run")
    saved = plots.headline(report), tables.conditions(report)
    files = {path.name: path.read_bytes() for path in tmp_path.glob("a run/*/*")}
    assert set(files) == {
        "headline.png",
        "headline.pdf",
        *(f"conditions.{end}" for end in ("html", "csv", "md", "tex")),
    }
    assert files["headline.png"] == shown[0]._repr_png_()[0] and files["headline.pdf"].startswith(b"%PDF")
    assert saved[1].html() == shown[1].html() and b"<b>" not in files["conditions.html"]


def test_the_digest_covers_exactly_the_results_that_were_read():
    def sources(**hashes):
        study = InventedStudy(("own",))
        study.manifest["tables"] |= hashes
        report = Report(study)
        tables.iterations(report)
        return repr(report.sources())

    assert sources() == sources(sweep="other") != sources(quality="other")


def test_every_link_between_notebooks_finds_its_heading():
    prose = {
        name: "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        for name, cells in NOTEBOOKS.items()
    }
    text = " ".join(
        [
            *prose.values(),
            *(claim.link for claim in CLAIMS),
            repr(findings.slips(Report(InventedStudy(("own",))))),
        ]
    )
    links = re.findall(r"(\d\d_\w+\.ipynb)(?:#([\w-]+))?", text)
    assert {name for name, _ in links} == set(NOTEBOOKS)
    for name, anchor in links:
        assert not anchor or f"##-{anchor}\n" in prose[name].replace(" ", "-") + "\n", (name, anchor)


def test_every_claim_has_its_verdict_beside_its_evidence():
    for notebook in {claim.link.partition("#")[0] for claim in CLAIMS}:
        assert f'findings.verdicts(report, "{notebook[:2]}")' in [cell.source for cell in NOTEBOOKS[notebook]]


def section(link):
    """The cells under the heading that a link names."""
    notebook, _, anchor = link.partition("#")
    cells, heading = [], None
    for cell in NOTEBOOKS[notebook]:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^## (.*)", cell.source.replace("-", " "), re.MULTILINE)][-1]
        elif heading == anchor.replace("-", " "):
            cells.append(cell)
    return cells


def test_every_value_in_a_verdict_is_in_a_table_at_its_link():
    study = InventedStudy(("celltype", "mnist"))
    study.change("quality", "method != 'gmm' and max_iter != 300", "loss", lambda loss: loss * 1.7)
    study.change("quality_after", "n_deletions == 100", "loss", lambda loss: loss * 1.115)
    study.change("deletion", "method == 'qkmeans_paper'", "amortized_seconds", 0.9)
    study.change("deletion", "method == 'qkmeans_paper'", "distances", 0.8)
    report, checked = Report(study), set()
    for claim in CLAIMS:
        shown = exhibits(report, [call for call in calls(section(claim.link)) if call.startswith("tables.")])
        assert shown, claim.key
        for value in re.findall(r"\d[\d,]*\.?\d+", verdict(report, claim.key).evidence):
            assert value in repr(shown), (claim.key, value)
            checked.add(claim.key)
    assert {claim.key for claim in CLAIMS} - checked == {"exact", "faster"}  # these two quote no value


def test_an_own_method_and_order_are_named_wherever_methods_are_compared():
    study = InventedStudy(("celltype", "mnist"), label="My $way$")
    study.requests = "outliers"
    report = Report(study)
    for make in (
        tables.speedups,
        tables.algorithm_speedups,
        tables.latency,
        tables.quality_after,
        tables.options,
    ):
        assert "My $way$" in repr(make(report)) and '"outliers": farthest rows first' in repr(make(report))
    assert tables.algorithm_speedups(report).rows[0][-1] == "667×†"
    assert "My $way$" in repr(tables.losses(report)) and "My $way$" in repr(tables.audit(report))
    for plot in (plots.headline, plots.methods, plots.trajectory, plots.loss_ratios, plots.quality_after):
        assert any(r"My \$way\$" in text.get_text() for text in plot(report).canvas.legends[0].texts), plot
    assert verdict(report, "timed").outcome == "not testable here"


def test_a_users_page_names_the_columns_and_shows_the_clusters_in_their_units():
    report = Report(InventedStudy(("own",)))
    text = repr(findings.own_columns(report))
    assert "*age* and *доход" in text and "*city*: it holds text" in text and "<b>" not in text
    assert tables.own_clusters(report).rows == [
        ["0", "30", "75.0%", "450.0", "42.00"],
        ["1", "10", "25.0%", "650.0", "34.00"],
    ]
    scores = plots.own_clusters(report).axes[0].images[0].get_array()
    assert np.array(scores) == pytest.approx(np.array([[-0.5, 1.5], [0.2, -0.6]]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_latex_table_fits_an_article_page(tmp_path):
    own = InventedStudy(("own",))
    own.manifest["own_table"]["file"] = "клиенты_и_их_покупки_за_весь_прошлый_год_客户.csv"
    shown = [
        *exhibits(Report(InventedStudy()), [call for call in CALLS if call.startswith("tables.")]).values(),
        *exhibits(Report(own), OWN_CALLS).values(),
    ]
    body = "\\clearpage\n".join(table.latex() for table in shown if isinstance(table, Table))
    preamble = r"\documentclass{article}\usepackage{booktabs,array,longtable}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{body}\\end{{document}}", encoding="utf-8")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, input=b"", capture_output=True
    )
    log = run.stdout.decode(errors="replace")
    assert run.returncode == 0, log[-2000:]
    assert not re.findall(r"Overfull .*\n.*|Float too large.*", log)
