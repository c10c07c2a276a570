"""`kmlib fit` and `kmlib delete` on a large table, as whole processes."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from kmlib.datasets import make_gaussian
from kmlib.study._clock import timed

from .streams import Row, requests

_K = 5


def commands(budget: float, shrink: int) -> Iterator[Row]:
    _fit_and_delete(20_000)  # enough rows to compile the threaded kernels too
    yield from _fit_and_delete(1_000_000 // shrink)


def _fit_and_delete(n_rows: int) -> list[Row]:
    frame = pd.DataFrame(make_gaussian(n_rows, 25, _K).X).add_prefix("x")
    frame.insert(0, "customer", [f"c-{row:07}" for row in range(n_rows)])
    erased = frame.customer[requests(n_rows, seed=0)]
    with TemporaryDirectory() as folder:
        table, model, ids = (Path(folder, name) for name in ("table.parquet", "model.kmlib", "ids.txt"))
        frame.to_parquet(table, index=False)
        ids.write_text("\n".join(erased) + "\n")
        runs = {
            "`kmlib fit`": ["fit", table, "--id", "customer", "--k", _K, "--out", model],
            f"`kmlib delete`, {len(erased):,} ids": [
                "delete",
                model,
                "--ids",
                ids,
                "--receipt",
                f"{model}.json",
            ],
        }
        title = f"{n_rows:,} x 25 (generated)"
        return [
            {"title": title, "command": name, **_run(arguments), "file_bytes": model.stat().st_size}
            for name, arguments in runs.items()
        ]


def _run(arguments: list) -> Row:
    command = [sys.executable, "-m", "benchmarks.peak", *map(str, arguments)]
    output, taken = timed(subprocess.check_output, command, cwd=Path(__file__).parent.parent)
    return {"seconds": taken, "peak_bytes": int(output.split()[-1])}
