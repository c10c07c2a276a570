"""A table that was standardised before `fit` gives a removed row back, so no command changes its model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

RAW = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (80, 3)), columns=["x", "y", "z"])
RAW = RAW.rename(index="p{}".format).rename_axis("who")
FIT = "fit t.csv --id who --k 2 --out model"


@pytest.mark.parametrize("store", ["", "--store"])
@pytest.mark.parametrize("change", ["delete model p3", "update model known.csv", "update model new.csv"])
def test_fit_warns_and_a_change_is_refused_unless_allowed(kmlib_command, store, change):
    StandardScaler().set_output(transform="pandas").fit_transform(RAW).to_csv("t.csv")
    Path("known.csv").write_text("who,x,y,z\np3,0.5,1.5,0.25\n")
    Path("new.csv").write_text("who,x,y,z\nnewcomer,0.5,1.5,0.25\n")
    assert "will refuse this model" in kmlib_command(f"{FIT} {store}").err
    before = Path("model").read_bytes()
    assert "--allow-centred" in kmlib_command(change, 1).err
    assert Path("model").read_bytes() == before
    kmlib_command(f"{change} --allow-centred")
    assert Path("model").read_bytes() != before


def test_a_table_in_its_own_units_gets_no_warning(kmlib_command):
    RAW.to_csv("t.csv")
    assert kmlib_command(FIT).err == ""
