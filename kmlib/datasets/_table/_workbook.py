"""One sheet of an xlsx workbook, as text."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from ._cells import is_among, is_number
from ._grid import SAMPLE_ROWS, Grid, Refusal, check_text_size, text_grid

HIDDEN_ROWS = "The sheet has hidden rows, which are read like the others."
_HIDDEN_ROW = rb"<(?:\w+:)?row [^>]*\bhidden=.(?:1|true)"  # openpyxl does not tell when it reads row by row
_STRICT_NAMESPACE = b"purl.oclc.org/ooxml"
_EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits


def read_workbook(path: Path, archive: zipfile.ZipFile, wanted: Sequence[str], for_model: bool) -> Grid:
    import openpyxl  # slow to import, and needed only here

    check_text_size(sum(member.file_size for member in archive.infolist()))
    if _STRICT_NAMESPACE in archive.read("xl/workbook.xml"):
        raise Refusal('this is a Strict Open XML (OOXML) workbook; save it as "Excel Workbook" or as CSV')

    def unlikeliness(sheet: Any) -> tuple[bool, ...]:
        top = [list(filter(None, row)) for row in islice(_rows(sheet, for_model), SAMPLE_ROWS)]
        named = for_model and any(is_among(cell, wanted) for row in top for cell in row)
        return sheet.sheet_state != "visible", not named, sum(any(map(is_number, row)) for row in top) < 3

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        sheet = min(sheets, key=unlikeliness) if len(sheets) > 1 else sheets[0]
        others = ", ".join(repr(other.title) for other in sheets if other is not sheet)
        notes = [f"Only the sheet {sheet.title!r} is read, and not {others}."] if others else []
        if for_model and re.search(_HIDDEN_ROW, archive.read(sheet._worksheet_path)):
            notes.append(HIDDEN_ROWS)
        # A sheet's cells have addresses, so none can have shifted.
        return replace(text_grid(_rows(sheet, for_model), "xlsx workbook", notes), lengths=None)


def _rows(sheet: Any, as_shown: bool) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record a wrong extent, which would cut the table short
    for row in sheet.iter_rows():
        cells = ["" if cell.value is None else _text(cell, as_shown) for cell in row]
        while cells and not cells[-1]:  # formatting alone can stretch a row to the sheet's edge
            cells.pop()
        yield cells


def _text(cell: Any, as_shown: bool) -> str:
    """With `as_shown`, keep what tells ids apart: 7 in the format 000 is 007."""
    if as_shown and type(cell.value) is int:
        if abs(cell.value) >= _EXACT_BELOW:
            return f"{cell.value}.0"  # the same amount, but as an id it is known to be rounded
        if re.fullmatch("00+", cell.number_format or ""):
            return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value)
