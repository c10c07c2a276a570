"""Files of format version 3, their pickles, and stores of version 1 open whole and go on forgetting."""

import pickle
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from released_cases import clustering, saved
from stored_cases import CASES, fitted, make_requests

import kmlib

RELEASE = Path(__file__).with_name("830bbe5")


@pytest.mark.parametrize("suffix", [".kmlib", ".pkl", ".db"])
@pytest.mark.parametrize("case", CASES)
def test_what_was_stored_opens_whole_and_forgets(case, suffix, tmp_path):
    path, fresh = Path(shutil.copy(RELEASE / f"{case}{suffix}", tmp_path)), fitted(case)
    make_requests(fresh, fresh)
    writer = {".kmlib": kmlib.load, ".pkl": lambda file: pickle.loads(file.read_bytes()), ".db": kmlib.Store}
    writer = writer[suffix](path)
    model = getattr(writer, "model", writer)
    for person in ("c-0", "c-7"):
        assert_frame_equal(model.rows(), fresh.rows(), check_exact=True)
        assert clustering(model).cluster_centers_.tobytes() == clustering(fresh).cluster_centers_.tobytes()
        assert writer.delete(person).n_rows == fresh.delete(person).n_rows == 2
    assert saved(model) == saved(fresh)


@pytest.mark.parametrize("case", ["restarts", "imputed"])  # the other file names scikit-learn's version
def test_the_same_requests_give_the_released_file(case):
    make_requests(model := fitted(case), model)
    assert saved(model) == (RELEASE / f"{case}.kmlib").read_bytes()
