"""The commands on a large CSV file, as whole processes, beside a script that reads it and refits."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from kmlib.report import fmt
from kmlib.study._clock import timed
from kmlib.study._tables import Row
from kmlib.study._workload import Workload

from .benchmark import Benchmark
from .cases import Case

_SCRIPT = """
import sys, pandas
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
table = pandas.read_csv(sys.argv[1], index_col="customer")
KMeans(int(sys.argv[2]), random_state=0).fit(StandardScaler().fit_transform(table))
from benchmarks.peak import resident_bytes
print(resident_bytes(peak=True))
"""
_ROUNDS = 7


def commands(data: Workload, budget: float) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        model, ids, receipt = folder / "model", folder / "ids.txt", folder / "receipt.json"

        def fit(table: Path) -> Row:
            model.unlink(missing_ok=True)
            return _kmlib("fit", table, "--id", "customer", "--k", data.k, "--out", model)

        def delete() -> Row:
            receipt.unlink(missing_ok=True)
            return _kmlib("delete", model, "--ids", ids, "--receipt", receipt)

        ids.write_text("\n".join(_ids(data.requests(0, data.affordable_deletions(1000)))) + "\n")
        changes = _write(data.X[:1000] + 0.01, folder / "changes.csv")
        clean, european = _write(data.X, folder / "clean.csv"), folder / "european.csv"
        european.write_bytes(b"Our customers\n" + clean.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        shuffled, (header, *lines) = folder / "shuffled.csv", clean.read_bytes().splitlines(keepends=True)
        shuffled.write_bytes(header + b"".join(Random(0).sample(lines, len(lines))))
        del lines
        fit(clean), delete()  # which compile any kernel that is not yet in the cache

        # The routes take turns, so that a slow spell of the machine falls on all of them.
        rounds = [
            (_run("-c", _SCRIPT, clean, data.k), fit(european), fit(shuffled), fit(clean), delete())
            for _ in range(_ROUNDS)
        ]
        script, odd, unsorted, fitted, deleted = map(_medians, zip(*rounds, strict=True))
        yield _compared("`kmlib fit`", fitted, "the script", script)
        yield _compared("`fit`, rows shuffled", unsorted, "the script", script)
        yield _compared("`kmlib delete`", deleted, "the script", script)
        for command, *more in (("update", changes), ("verify",), ("predict", "--out", folder / "out.csv")):
            yield _compared(f"`kmlib {command}`", _kmlib(command, model, *more), "the script", script)
        yield _compared("`fit`, decimal commas", odd, "the clean file", fitted)

        n_rows, n_columns = data.X.shape
        wide, few = data.X[: n_rows // 100 * 100].reshape(-1, 100 * n_columns), data.X[: n_rows // 10]
        for what, small, large in (
            ("rows", (few, 7), (data.X, 7)),
            ("columns", (wide[:, : 10 * n_columns], 7), (wide, 7)),
            ("id length", (few, 100), (few, 1000)),
        ):
            tenth, whole = (fit(_write(X, clean, digits)) for X, digits in (small, large))
            yield _compared(f"`fit`, 10x the {what}", whole, "a tenth", tenth)


def _ids(numbers: Iterable[int], digits: int = 7) -> list[str]:
    return [f"c-{number:0{digits}}" for number in numbers]


def _write(X: np.ndarray, path: Path, digits: int = 7) -> Path:
    columns = {f"x{place}": values for place, values in enumerate(X.round(4).T)}
    table = pa.table({"customer": _ids(range(len(X)), digits), **columns})
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return path


def _kmlib(*arguments: object) -> Row:
    return _run("-m", "benchmarks.peak", *arguments)


def _run(*arguments: object) -> Row:
    command = [sys.executable, *map(str, arguments)]
    output, taken = timed(subprocess.check_output, command, cwd=Path(__file__).parent.parent)
    return {"seconds": taken, "peak_bytes": int(output.split()[-1])}


def _medians(runs: tuple[Row, ...]) -> Row:
    return {measure: median(run[measure] for run in runs) for measure in runs[0]}


def _compared(command: str, ours: Row, beside: str, theirs: Row) -> Row:
    return {
        "command": command,
        "beside": beside,
        **ours,
        **{f"base_{m}": value for m, value in theirs.items()},
    }


def _show(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Command": rows["command"],
            "Seconds": rows["seconds"].map(fmt.figures),
            "Beside": rows["beside"],
            "Time": (rows["seconds"] / rows["base_seconds"]).map("{:.2f}×".format),
            "Peak memory": (rows["peak_bytes"] / rows["base_peak_bytes"]).map("{:.2f}×".format),
        }
    )


BENCHMARKS = {
    "shell": Benchmark(commands, (Case("gaussian", 5, 25, 1_000_000, "float64"),), {"shell": _show})
}
