"""Users' own tables: from a file to a grid of cells, to a header and a body, to numbers, labels and ids."""

from ._grid import NoRows
from ._id_list import read_id_list
from ._names import is_rounded, likeness, tidy_ids
from ._read import Table, read_table
from ._records import Records, in_order_of_ids, read_records

__all__ = [
    "NoRows",
    "Records",
    "Table",
    "in_order_of_ids",
    "is_rounded",
    "likeness",
    "read_id_list",
    "read_records",
    "read_table",
    "tidy_ids",
]
