"""Users' own tables: a format gives a grid, its layout gives columns, and those give numbers and ids."""

from ._read import Records, Table, in_order_of_ids, read_records, read_table

__all__ = ["Records", "Table", "in_order_of_ids", "read_records", "read_table"]
