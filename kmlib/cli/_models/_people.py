"""Who is meant: the ids and rows that a user passes, matched with those that a model holds."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ...datasets._table import Records, is_rounded, likeness, read_id_list, read_records, tidy_ids
from .._messages import counted, some, stage
from ._recipe import missing_rule

_SEPARATOR = re.compile(r"[\s,;]+")


class People:
    """A model's ids as text. From Python it may have got integers, or ids that are spelled otherwise."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.id_name = str(getattr(model, "id_column_", None) or "id")

    @cached_property
    def held(self) -> dict[str, int | str]:
        """The model's own id for each id as the shell spells it."""
        ids = self._model.ids_.tolist()
        spelled = tidy_ids(given := pd.Series(ids))
        if isinstance(ids[0], str) and (spelled == given).all():  # the usual case, spared a copy of each id
            return dict(zip(ids, ids, strict=True))
        held = dict(zip(spelled.tolist(), ids, strict=True))
        if len(held) < len(set(ids)):
            raise ValueError("A table cannot tell this model's ids apart, as with 7 and 7.0; use Python.")
        return held | {str(id): id for id in ids}  # `fit` unwraps a twice-wrapped id only once

    def own_ids(self, ids: Iterable[str]) -> list[int | str]:
        """Known and new ids in the model's own type."""
        if isinstance(next(iter(self.held.values())), str):
            return [self.held.get(id, id) for id in ids]
        if others := [id for id in ids if not re.fullmatch("0|-?[1-9][0-9]*", id)]:
            raise ValueError(f"This model's ids are plain integers, unlike {some(others)}.")
        return list(map(int, ids))

    def requested(self, typed: Sequence[str], files: Sequence[str]) -> list[str]:
        """The distinct ids on the command line and in the files."""
        self._model.rows([])  # raises if the fit had no ids, when nobody could be found
        tidied = tidy_ids(pd.Series(typed, dtype=object))
        if rounded := tidied[is_rounded(tidied)].tolist():
            raise ValueError(f"A spreadsheet has rounded {some(rounded)}; give each id in full.")
        ids = tidied.tolist()
        # Under --missing-ok, these mistakes would pass for ids that are already gone.
        if paths := [id for id in ids if id not in self.held and os.path.isfile(id)]:
            raise ValueError(f"Nothing was erased: put --ids before each file, such as {some(paths)}.")
        if joined := self._joined(ids):
            raise ValueError(f"Nothing was erased. {joined} Give each as an argument, or use --ids FILE.")
        for file in files:
            listed, notes = read_id_list(Path(file), self.id_name, self.held)
            if joined := self._joined(listed):
                notes.append(f"{joined} Give one id a line.")
            for note in notes if listed else [*notes, "It lists no ids."]:
                warnings.warn(f"{file}: {note}", stacklevel=1)
            ids += listed
        return list(dict.fromkeys(ids))

    def _joined(self, ids: Iterable[str]) -> str:
        """A complaint about any unknown ids that have known ones in them."""
        unknown = (id for id in ids if id not in self.held)
        joined = [id for id in unknown if any(part in self.held for part in _SEPARATOR.split(id))]
        # Where ids hold spaces, "Ann Lee" is one id, which may be gone while "Ann" is still here.
        usual = {found for id in self.held for found in _SEPARATOR.findall(id)} if joined else set()
        joined = [id for id in joined if not usual.issuperset(_SEPARATOR.findall(id))]
        return f"Several ids seem to be joined in {some(joined)}." if joined else ""

    def warn_of_lookalikes(self, unknown: Sequence[str]) -> None:
        """7 is not 007, but a spreadsheet may have made it so. Only the caller's ids are shown."""
        if not unknown:
            return
        ids = pd.Series(unknown)
        if alike := ids[likeness(ids).isin(likeness(pd.Series(list(self.held))))].tolist():
            warnings.warn(
                f"The model lacks {counted(len(alike), 'id')}, {some(alike)}, but holds others that "
                "differ only in leading zeros, punctuation or letter case. They count as other people.",
                stacklevel=1,
            )

    def read(self, table: str) -> Records:
        """The table's rows, with the model's columns and under its rule for gaps."""
        if not hasattr(self._model, "feature_names_in_"):
            raise ValueError("This model has no column names to match; make one with `kmlib fit`.")
        stage(f"Reading {table}")
        columns, missing = self._model.feature_names_in_.tolist(), missing_rule(self._model) or "keep"
        return read_records(Path(table), self.id_name, columns, missing=missing, owner="the model")
