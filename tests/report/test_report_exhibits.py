"""The numbers behind the tables and plots, and the files that they become."""

import re

import nbformat
import numpy as np
import pytest
from invented_study import SHAPES, InventedStudy

from kmlib._resources import notebooks_dir
from kmlib.report import Report, findings, plots, tables
from kmlib.report._analysis._verdicts import CLAIMS
from kmlib.report._render._figure import Figure

NOTEBOOKS = {path.name: nbformat.read(path, 4).cells for path in sorted(notebooks_dir().glob("*.ipynb"))}
CALLS = sorted(
    {
        cell.source
        for cells in NOTEBOOKS.values()
        for cell in cells
        if cell.cell_type == "code" and cell.source.startswith(("findings.", "plots.", "tables."))
    }
)


def exhibits(report):
    return {
        call: eval(call, {"findings": findings, "plots": plots, "tables": tables, "report": report})
        for call in CALLS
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


def test_the_headline_plots_the_measurements(report):
    figure = plots.headline(report)
    speed, loss = figure.axes
    assert "800×" in figure.title
    assert marks(speed, "Exact replay") == pytest.approx(4.001 / 0.005)
    assert marks(loss, "Exact replay") == pytest.approx(0)
    assert marks(loss, "Q-k-means") == pytest.approx(100 * (1.05 / 1.01 - 1))


def test_the_other_plots_hold_the_measurements(report):
    assert curves(plots.trajectory(report).axes[0])[-1] == pytest.approx(
        np.array([[1, 1004], [10, 104], [100, 14], [1000, 5]])
    )
    assert curves(plots.convergence(report).axes[0])[0] == pytest.approx(
        np.array([[5, 4], [10, 1], [20, 0], [300, 0]])
    )
    assert curves(plots.scaling(report).axes[3])[0] == pytest.approx(np.array([[10, 4], [100, 40]]))
    assert curves(plots.quality_after(report).axes[1])[1][:, 1] == pytest.approx(39.4 * 1.05)
    assert marks(plots.baselines(report).axes[0], "Gaussian mixture") == pytest.approx(30)
    assert marks(plots.loss_ratios(report).axes[0], "DC-k-means") == pytest.approx(2)
    circled = [
        dots for dots in plots.sweep(report, "epsilon").axes[0].collections if "paper" in dots.get_label()
    ]
    assert np.array(circled[0].get_offsets()) == pytest.approx(np.array([[7, 5]]))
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
    ],
    ids=["tiny table", "zero loss", "failed runs"],
)
def test_every_exhibit_copes(study):
    for call, exhibit in exhibits(Report(study())).items():
        assert not re.search(r"\b(nan|inf)\b", repr(exhibit)), call
        assert (SHAPES["own"][0] in repr(exhibit)) <= (call == "tables.conditions(report)")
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
    assert {name for name, _ in links} == set(NOTEBOOKS) and len(NOTEBOOKS) == 12
    for name, anchor in links:
        assert not anchor or f"## {anchor.replace('-', ' ')}\n" in prose[name] + "\n", (name, anchor)


def test_every_claim_has_its_verdict_beside_its_evidence():
    for notebook in {claim.link.partition("#")[0] for claim in CLAIMS}:
        assert f'findings.verdicts(report, "{notebook[:2]}")' in [cell.source for cell in NOTEBOOKS[notebook]]
