"""The error of a stored pipeline that an upgrade of scikit-learn has broken."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class StepError(ValueError):
    """A stored step cannot be rebuilt under the installed scikit-learn.

    Attributes
    ----------
    rows : the stored rows, indexed by id and followed by any weights, to fit a new pipeline to.
    """

    rows: "pd.DataFrame"
