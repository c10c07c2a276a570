"""A table whose first column is users' text, as the bytes of a file in which no text becomes a formula."""

import io
import re
import warnings

import pandas as pd

from .._messages import counted

_MOST_SHEET_ROWS = 1_048_576
_FORMULA = r"(?![+-][0-9.]+$)[=+@-]"


def _csv(table: pd.DataFrame) -> bytes:
    name = table.columns[0]
    ids = table[name].astype(object)
    if (risky := ids.str.match(_FORMULA)).any():
        warnings.warn(
            f"A spreadsheet would run {counted(risky.sum(), 'id')} as a formula, so an apostrophe is put "
            "in front. Write .xlsx or .parquet to keep every id as it is.",
            stacklevel=1,
        )
        table = table.assign(**{name: ids.mask(risky, "'" + ids)})
    header = [f"'{name}" if re.match(_FORMULA, name) else name, *table.columns[1:]]
    text = table.to_csv(index=False, header=header, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without the mark, Excel garbles accents


def _xlsx(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook  # slow to import, and needed only here
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell

    if len(table) >= _MOST_SHEET_ROWS:
        raise ValueError(f"{len(table):,} rows are too many for a sheet; write .csv or .parquet.")
    if any(map(ILLEGAL_CHARACTERS_RE.search, [*table.columns, *table.iloc[:, 0]])):
        raise ValueError("An id holds a control character, which a sheet cannot; write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("clusters")

    def text(value: str) -> Cell:
        cell = WriteOnlyCell(sheet, value)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    sheet.append(list(map(text, table.columns)))
    for id, *numbers in table.itertuples(index=False):
        sheet.append([text(id), *numbers])
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = {".csv": _csv, ".parquet": lambda table: table.to_parquet(index=False), ".xlsx": _xlsx}
