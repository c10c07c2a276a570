"""Programs, seeds, pickles and results from every release go on working."""

import importlib
import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released_cases import FITS, clustering, fitted, parameters, results

from kmlib.study import Study

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


def every(pattern):
    paths = [path for release in RELEASES for path in sorted(release.glob(pattern))]
    return pytest.mark.parametrize("path", paths, ids=lambda path: "/".join(path.parts[-3:]))


@every("surface.json")
def test_every_released_call_is_still_valid(path):
    for name, released in json.loads(path.read_text()).items():
        module, _, member = name.partition(":")
        value = reduce(getattr, member.split("."), importlib.import_module(module))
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
    found = results(case, seed, tmp_path / "model.kmlib")
    records = [json.loads((release / "fits.json").read_text()).get(f"{case}-{seed}") for release in RELEASES]
    assert any(records)
    for released in filter(None, records):
        if case == "mixture":
            np.testing.assert_allclose(found, released, rtol=1e-9)
        else:
            assert found == released


@every("*.pickle")
def test_a_released_pickle_opens_whole_and_forgets(path):
    model, (fresh, doomed) = pickle.loads(path.read_bytes()), fitted(path.stem, 0)
    ours, theirs = clustering(model), clustering(fresh)
    assert type(model) is type(fresh) and ours.get_params() == theirs.get_params()
    assert repr(model) == repr(fresh) and model.ids_.tolist() == fresh.ids_.tolist()
    np.testing.assert_allclose(
        ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-9 * (path.stem == "mixture")
    )
    model.delete(doomed), fresh.delete(doomed)
    assert ours.cluster_centers_.tobytes() == theirs.cluster_centers_.tobytes()
    assert ours.labels_.tolist() == theirs.labels_.tolist()


@every("results/*.csv")
def test_a_released_results_folder_opens_whole(path):
    study = Study.read(path.parent)
    stored, table = pd.read_csv(path, dtype=str), study.results(path.stem)
    assert study.profile.n_deletions == 20
    assert len(table) == len(stored) > 0 and set(stored) <= set(table)
    for column in stored.dropna(axis=1).columns.intersection(table.select_dtypes("number").columns):
        assert table[column].tolist() == list(map(float, stored[column])), column
