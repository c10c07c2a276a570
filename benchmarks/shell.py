"""`kmlib fit` and `kmlib delete` on a large table, as whole processes."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from kmlib.report import fmt
from kmlib.study._clock import timed
from kmlib.study._tables import Row
from kmlib.study._workload import Workload

from .benchmark import Benchmark
from .cases import Case, first_rows
from .page import megabytes


def commands(data: Workload, budget: float) -> Iterator[Row]:
    _fit_and_delete(first_rows(data, 20_000))  # enough rows to compile the threaded kernels too
    yield from _fit_and_delete(data)


def _fit_and_delete(data: Workload) -> list[Row]:
    frame = pd.DataFrame(data.X).add_prefix("x")
    frame.insert(0, "customer", [f"c-{row:07}" for row in data.ids])
    erased = frame.customer[data.requests(0, data.affordable_deletions(1000))]
    with TemporaryDirectory() as folder:
        table, model, ids = (Path(folder, name) for name in ("table.parquet", "model.kmlib", "ids.txt"))
        frame.to_parquet(table, index=False)
        ids.write_text("\n".join(erased) + "\n")
        runs = {
            "`kmlib fit`": ["fit", table, "--id", "customer", "--k", data.k, "--out", model],
            f"`kmlib delete`, {len(erased):,} ids": [
                "delete",
                model,
                "--ids",
                ids,
                "--receipt",
                f"{model}.json",
            ],
        }
        return [
            {"command": name, **_run(arguments), "file_bytes": model.stat().st_size}
            for name, arguments in runs.items()
        ]


def _run(arguments: list) -> Row:
    command = [sys.executable, "-m", "benchmarks.peak", *map(str, arguments)]
    output, taken = timed(subprocess.check_output, command, cwd=Path(__file__).parent.parent)
    return {"seconds": taken, "peak_bytes": int(output.split()[-1])}


def _show(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Command": rows["command"],
            "Time (s)": rows["seconds"].map(fmt.figures),
            "Peak memory": rows["peak_bytes"].map(megabytes),
            "Model file": rows["file_bytes"].map(megabytes),
        }
    )


BENCHMARKS = {
    "shell": Benchmark(commands, (Case("gaussian", 5, 25, 1_000_000, "float64"),), {"shell": _show})
}
