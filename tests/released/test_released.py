"""Programs, seeds, pickles and results from every release go on working."""

import importlib
import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released_cases import FITS, PICKLED, fitted, parameters, results

from kmlib.study import Study

RELEASE = Path(__file__).parent / "49e4bae"
SURFACE = json.loads((RELEASE / "surface.json").read_text())
RESULTS = json.loads((RELEASE / "fits.json").read_text())


@pytest.mark.parametrize("module", sorted({name.partition(":")[0] for name in SURFACE}))
def test_every_released_call_is_still_valid(module):
    for name, released in SURFACE.items():
        if not name.startswith(f"{module}:"):
            continue
        value = reduce(getattr, name.partition(":")[2].split("."), importlib.import_module(module))
        if released is not None:
            current = parameters(value)
            positional = [each for each in released if each[1].startswith("POSITIONAL")]
            assert current[: len(positional)] == positional, name
            assert all(each in current for each in released), name
            added = [each for each in current if each not in released]
            assert all(default is not None or kind.startswith("VAR") for _, kind, default in added), name


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("case", FITS)
def test_a_seed_gives_the_released_bits_and_file(case, seed, tmp_path):
    found, released = results(case, seed, tmp_path / "model.kmlib"), RESULTS[f"{case}-{seed}"]
    if case == "mixture":
        np.testing.assert_allclose(found, released, rtol=1e-9)
    else:
        assert found == released


@pytest.mark.parametrize("case", PICKLED)
def test_a_released_pickle_opens_whole_and_forgets(case):
    model = pickle.loads((RELEASE / f"{case}.pickle").read_bytes())
    fresh, doomed = fitted(case, 0)
    assert type(model) is type(fresh) and model.get_params() == fresh.get_params()
    assert model.ids_.tolist() == fresh.ids_.tolist()
    np.testing.assert_allclose(
        model.cluster_centers_, fresh.cluster_centers_, rtol=1e-9 * (case == "mixture")
    )
    model.delete(doomed), fresh.delete(doomed)
    assert model.cluster_centers_.tobytes() == fresh.cluster_centers_.tobytes()
    assert model.labels_.tolist() == fresh.labels_.tolist()


@pytest.mark.parametrize("path", sorted((RELEASE / "results").glob("*.csv")), ids=lambda path: path.stem)
def test_a_released_results_folder_opens_whole(path):
    study = Study.read(path.parent)
    stored, table = pd.read_csv(path, dtype=str), study.results(path.stem)
    assert study.profile.n_deletions == 20
    assert len(table) == len(stored) > 0 and set(stored) <= set(table)
    for column in stored.dropna(axis=1).columns.intersection(table.select_dtypes("number").columns):
        assert table[column].tolist() == list(map(float, stored[column])), column
