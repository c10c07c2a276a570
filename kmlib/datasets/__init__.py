"""The study's data: the paper's sets, their download, and users' own tables."""

import warnings

from ._builtin import make_gaussian
from ._dataset import Dataset
from ._table import Table, read_table

with warnings.catch_warnings():
    # In a notebook, importing pooch warns that a progress widget is missing. Nothing here uses one.
    warnings.filterwarnings("ignore", "IProgress not found")
    from ._fetch import fetch
    from ._load import DatasetStatus, MissingDatasetError, data_home, load_dataset, status

__all__ = [
    "Dataset",
    "DatasetStatus",
    "MissingDatasetError",
    "Table",
    "data_home",
    "fetch",
    "load_dataset",
    "make_gaussian",
    "read_table",
    "status",
]
