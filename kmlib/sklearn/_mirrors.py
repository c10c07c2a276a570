"""The step objects that the caller sees, which mirror a pipeline's own.

scikit-learn fits the caller's objects in place, and programs read them afterwards. A request must be able to
fail without a trace, so the pipeline fits copies, and then gives the caller's objects their attributes.
"""

from collections.abc import Iterator
from operator import is_
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from ..cluster._base import Deletable
from ._recipe import is_active

_SETTINGS = ("_sklearn_output_config", "_metadata_request", "_skl_callbacks")


def _parts(step: Any) -> str | None:
    """The attribute in which a step lists others that it fits in place."""
    if isinstance(step, Pipeline):
        return "steps"
    return "transformer_list" if isinstance(step, FeatureUnion) else None


def leaves(steps: Any) -> Iterator[Any]:
    """The objects that scikit-learn would fit in place."""
    for step in steps:
        if name := _parts(step):
            yield from leaves([part for _, part in getattr(step, name)])
        elif is_active(step) and not isinstance(step, FrozenEstimator):
            yield step


def branches(steps: list) -> Iterator[tuple[Any, str, list]]:
    """Each nested holder of steps, with the name and a copy of its list of them."""
    for _, step in steps:
        if name := _parts(step):
            yield step, name, list(getattr(step, name))
            yield from branches(getattr(step, name))


class Mirror:
    def __init__(self, shown: Any) -> None:
        self.shown, self.source = shown, None
        self.fitted: dict[str, Any] = {}
        params = shown.get_params(deep=False) if hasattr(shown, "get_params") else {}
        if not type(shown).__module__.startswith(("sklearn.", "kmlib.")):  # it may fit a parameter in place
            params = {
                k: v for k, v in params.items() if not (hasattr(v, "fit") or isinstance(v, (list, dict)))
            }
        self._kept = {*params, *_SETTINGS}

    def reflect(self, source: Any) -> None:
        """Give the shown object all that `source` has learnt, and leave it its own parameters."""
        if isinstance(source, Deletable):  # a request to the shown step would leave the raw rows behind
            source._state.keeper = id(source)
        kept = {name: value for name, value in vars(self.shown).items() if name in self._kept}
        self.fitted = {name: value for name, value in vars(source).items() if name not in self._kept}
        self.shown.__dict__ = kept | self.fitted
        output = kept.get(_SETTINGS[0])
        if output and output != vars(source).get(_SETTINGS[0]):
            self.shown.set_output(**output)  # set since the fit, and a ColumnTransformer must pass it on
        self.source = source

    def is_true(self) -> bool:
        """False once somebody else has fitted the shown object."""
        return all(map(is_, map(vars(self.shown).get, self.fitted), self.fitted.values()))
