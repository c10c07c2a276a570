"""The step objects that the caller sees, which mirror a pipeline's own.

scikit-learn fits the caller's objects in place, and programs read them afterwards. A request must be able to
fail without a trace, so the pipeline fits copies, and then gives the caller's objects their attributes.
"""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from ._recipe import is_active, is_familiar

_SETTINGS = ("_sklearn_output_config", "_metadata_request", "_skl_callbacks")
_ABSENT = object()


def leaves(steps: Any) -> Iterator[Any]:
    """The objects that scikit-learn would fit in place."""
    for step in steps:
        if isinstance(step, (Pipeline, FeatureUnion)):
            parts = step.steps if isinstance(step, Pipeline) else step.transformer_list
            yield from leaves([part for _, part in parts])
        elif is_active(step) and not isinstance(step, FrozenEstimator):
            yield step


class Mirror:
    def __init__(self, shown: Any) -> None:
        self.shown, self.source = shown, None
        self.fitted: dict[str, Any] = {}
        params = shown.get_params(deep=False) if hasattr(shown, "get_params") else {}
        if not is_familiar(shown):  # which may fit the estimators among its parameters in place
            params = {
                k: v for k, v in params.items() if not (hasattr(v, "fit") or isinstance(v, (list, dict)))
            }
        self._kept = {*params, *_SETTINGS}

    def reflect(self, source: Any) -> None:
        """Give the shown object all that `source` has learnt, and leave it its own parameters."""
        kept = {name: value for name, value in vars(self.shown).items() if name in self._kept}
        self.fitted = {name: value for name, value in vars(source).items() if name not in self._kept}
        self.shown.__dict__ = kept | self.fitted
        output = kept.get(_SETTINGS[0])
        if output and output != vars(source).get(_SETTINGS[0]):
            self.shown.set_output(**output)  # set since the fit, and a ColumnTransformer must pass it on
        self.source = source

    def is_true(self) -> bool:
        """False once somebody else has fitted the shown object."""
        attributes = vars(self.shown)
        return all(attributes.get(name, _ABSENT) is value for name, value in self.fitted.items())
