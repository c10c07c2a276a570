"""The code on a user's page gives the clusters that the study measured."""

import re

import numpy as np
import pandas as pd
import pytest
from invented_study import InventedStudy

from kmlib.report import Report, findings
from kmlib.study import Study


@pytest.mark.parametrize("scale", ["minmax", "none"])
def test_the_pages_code_reproduces_its_clusters(scale, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).random((60, 3)) * [1, 50, 9000]
    values[7, 1] = np.nan
    table = pd.DataFrame(values, columns=["age", "доход", "postcode"]).assign(
        who=[f"c{n}" for n in range(60)]
    )
    table.to_csv("Zoë's ```table.csv", index=False)
    options = {"k": 2, "id": "who", "exclude": ["postcode"], "missing": "median", "scale": scale}
    measured = Study("quick", "run", data="Zoë's ```table.csv", **options)
    clusters = measured.results("clusters")

    study = InventedStudy(("own",))  # stands in for the times, which only choose the recommended method
    study.manifest |= {key: measured.manifest[key] for key in ("own_table", "dtype")}
    code = re.search(r"````python\n(.*)\n````", repr(findings.own_code(Report(study))), re.DOTALL)[1]
    names = {}
    exec(code, names)
    assert names["centres"].ravel().tolist() == clusters["centre"].tolist()
    assert len(names["model"].ids_) == 59
