"""The study's data: the paper's sets, their download, and users' own tables."""

from ._builtin import make_gaussian
from ._dataset import Dataset
from ._load import DatasetStatus, MissingDatasetError, data_home, load_dataset, status

__all__ = [
    "Dataset",
    "DatasetStatus",
    "MissingDatasetError",
    "data_home",
    "load_dataset",
    "make_gaussian",
    "status",
]
