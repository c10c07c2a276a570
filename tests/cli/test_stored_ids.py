"""However a spreadsheet or a database stores a list of ids, it erases exactly those people, or nobody."""

import shutil
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kmlib
from kmlib.cli import main

# Each family holds people whom a careless reader would confuse.
NUMBERS = ["0", "7", "1042", "16777216", "16777217", "9007199254740992", "9007199254740993"]
PADDED = ["007", "0007", "042"]
PREFIXED = ["C-007", "C-042"]
UUIDS = [str(UUID(int=n)) for n in (7, 2**127 + 42)]
WORDS = ["Łoś", "£oœ", "Zoë", "bob", "BOB", "NA", "Lee, Ann", "=1+1"]
PEOPLE = NUMBERS + PADDED + PREFIXED + UUIDS + WORDS + ["42", "stays"]


def text(spell=str, encoding="utf-8", header=True):
    def save(ids):
        lines = pd.DataFrame({"who": list(map(spell, ids))})
        lines.to_csv("ids", index=False, header=header, encoding=encoding)

    return save


def sheet(spell=str, form=lambda id: "General"):
    def save(ids):
        book = openpyxl.Workbook()
        book.active.append(["who"])
        for row, id in enumerate(ids, 2):
            book.active.cell(row, 1, spell(id)).number_format = form(id)
        book.save("ids")

    return save


def parquet(spell, kind):
    return lambda ids: pq.write_table(pa.table({"who": pa.array(list(map(spell, ids)), kind)}), "ids")


def as_bytes(id):
    return UUID(id).bytes


# The ids that a form can hold, how it is saved, and whether it may lose enough to be refused.
FORMS = {
    "lines": (PEOPLE, text(header=False), True),
    "csv": (PEOPLE, text(), False),
    "utf-16": (PEOPLE, text(encoding="utf-16"), False),
    "cp1250": (["Łoś", "Zoë", "bob"], text(encoding="cp1250"), True),
    "formula": (NUMBERS + PADDED, text('="{}"'.format), False),
    "apostrophe": (NUMBERS + PADDED, text("'{}".format), False),
    "float text": (NUMBERS, text(float), True),
    "decimal text": (NUMBERS, text("{}.0000000000".format), False),
    "text cells": (PEOPLE, sheet(), True),
    "number cells": (NUMBERS, sheet(int), True),
    "padded cells": (PADDED + NUMBERS[:3], sheet(float, lambda id: "0" * len(id) + ";@"), False),
    "prefixed cells": (PREFIXED, sheet(lambda id: int(id[2:]), lambda id: '"C-"000'), False),
    "strings": (PEOPLE, parquet(str, pa.string()), False),
    "int64": (NUMBERS, parquet(int, pa.int64()), False),
    "float32": (NUMBERS, parquet(float, pa.float32()), True),
    "float64": (NUMBERS, parquet(float, pa.float64()), True),
    "decimals": (NUMBERS, parquet(Decimal, pa.decimal128(38, 10)), False),
    "binary": (UUIDS, parquet(as_bytes, pa.binary(16)), False),
    "uuid": (UUIDS, parquet(as_bytes, getattr(pa, "uuid", lambda: pa.binary(16))()), False),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("everyone")
    pd.DataFrame({"who": PEOPLE, "x": [0.5] * len(PEOPLE)}).to_parquet(folder / "t")
    assert main(["fit", str(folder / "t"), "--id=who", "--k=1", f"--out={folder / 'model'}"]) == 0
    return folder / "model"


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=6, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_list_erases_its_people_or_nobody(model, kmlib_command, form, data):
    pool, save, may_be_refused = FORMS[form]
    ids = data.draw(st.lists(st.sampled_from(pool[:-1] if pool is PEOPLE else pool), min_size=1, max_size=4))
    shutil.copy(model, "model")
    save(ids)
    if main(["delete", "model", "--ids", "ids", "--missing-ok"]) == 0:
        assert set(PEOPLE) - set(kmlib.load("model").ids_) == set(ids)
    else:
        assert may_be_refused and Path("model").read_bytes() == model.read_bytes()
