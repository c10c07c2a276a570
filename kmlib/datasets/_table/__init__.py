"""Users' own tables: from a file to a grid of cells, to a header and a body, to numbers, labels and ids."""

from ._read import Table, read_table

__all__ = ["Table", "read_table"]
