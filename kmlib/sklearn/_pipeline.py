"""scikit-learn's Pipeline, which also holds its raw rows, so that all its steps can forget them."""

import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any, Self

import numpy as np
from sklearn import pipeline
from sklearn.base import clone, is_outlier_detector
from sklearn.utils.metaestimators import available_if

from .._model._display import Discreet
from .._model._inputs import looks_like_ids
from .._model._state import exclusive
from .._storage._file import check_version
from .._storage._visits import portable_visits, resume_visits
from ..cluster._stored import Arrays, Stored
from ._arguments import by_step, ids_for_fit, split_params
from ._chain import Chain
from ._chain_format import decode_chain, encode_chain, pickled_chain, unpickled_chain
from ._forgetting import Forgetting
from ._holding import Holding
from ._mirrors import branches, leaves
from ._recipe import Recipe, frozen, has_code
from ._stable_chain import chain_for, has_stable_steps
from ._table import as_rows, read_table

_KEEPS_ITS_FIT = (
    "The step {} has been fitted before, and without get_params it cannot be reset, so no request can erase "
    "what it learnt then. Pass a new one, or derive its class from sklearn.base.BaseEstimator."
)


def _inherits(name: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(super(Pipeline, self), name)


def _in_turn(name: str, takes_raw_rows: bool = True) -> Any:
    """An inherited method that waits for any request, so that it meets all steps in one state."""
    inherited = getattr(pipeline.Pipeline, name)

    @wraps(inherited)
    def method(self: "Pipeline", X: Any, *args: Any, **kwargs: Any) -> Any:
        reading = vars(self).get("_reading")
        with self._turn():
            if "_state" in vars(self) and self._has_fitted_steps() and self._state.chain.settle():
                self._state.show(everything=True)  # the inherited method reads the steps that the caller sees
            return inherited(self, reading.of(X) if reading and takes_raw_rows else X, *args, **kwargs)

    return available_if(_inherits(name))(method)


class Pipeline(Discreet, Forgetting, Stored, pipeline.Pipeline):
    """A replacement for `sklearn.pipeline.Pipeline` whose rows can be deleted, inserted and updated.

    It holds the raw rows. After any request, every step is what a fit on the current rows would give, so no
    imputer, encoder or scaler remembers an erased person. Requests need ids, which come from
    `fit(X, ids=...)` or from a DataFrame's named index. A pipeline that ends in no clusterer, and is given
    no `ids`, holds no rows and is simply scikit-learn's.

    Parameters
    ----------
    steps : a list of (name, estimator). Each must give the same result for the same rows and `random_state`.
    transform_input : as in scikit-learn, and only for a pipeline that holds no rows.
    memory : likewise. It is ignored by a pipeline that holds rows, since a cache would keep erased ones.
    verbose : whether `fit` prints how long it took.

    Attributes
    ----------
    ids_, labels_ : the id and the cluster of each row that the pipeline holds.
    id_column_ : the name of the column or index that gave the ids, or None.
    named_steps, n_features_in_, feature_names_in_ : as in scikit-learn. The id column is no feature.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.preprocessing import OneHotEncoder
    >>> from kmlib.sklearn import KMeans, make_pipeline
    >>> people = pd.DataFrame({"name": ["ann", "bo", "cy", "di"], "town": ["Ayr", "Ayr", "Ely", "Rye"]})
    >>> model = make_pipeline(OneHotEncoder(), KMeans(2, random_state=0)).fit(people, ids="name")
    >>> model.delete("di").n_rows
    1
    >>> model[0].categories_[0].tolist()
    ['Ayr', 'Ely']
    >>> model.verify()
    True
    """

    _format_name = "sklearn.Pipeline"
    _format_version = 2

    def fit(self, X: Any, y: Any = None, *, ids: Any = None, **params: Any) -> Self:
        """Fit all steps, and keep a copy of X.

        `ids` name the rows for later requests: a column's name, or an array of integers or of strings, in
        which one id may name several rows. They default to a DataFrame's index only if that has a name.
        `params` go to the steps, as `step__parameter`.
        """
        if not self._will_hold_rows(ids):
            return self._as_in_scikit_learn().fit(X, y, **params)
        started = time.perf_counter()
        chain = self._fitted_chain(X, y, ids, params)
        chain.settle()
        self._hold(chain)
        if self.verbose:
            print(f"[Pipeline] Fitted {len(self)} steps in {time.perf_counter() - started:.1f} s")
        return self

    def _will_hold_rows(self, ids: Any) -> bool:
        last = self._final_estimator if self.steps else None
        clusters = hasattr(last, "fit_predict") and not (
            hasattr(last, "get_params") and is_outlier_detector(last)
        )
        return clusters or ids is not None

    def _as_in_scikit_learn(self) -> Any:
        self.__dict__.pop("_state", None)
        self.__dict__.pop("_reading", None)
        return super()

    def _fitted_chain(self, X: Any, y: Any, ids: Any, params: dict[str, Any]) -> Chain:
        self._validate_params()
        self._validate_steps()
        if self.transform_input is not None:
            raise ValueError("A pipeline that holds its rows does not support transform_input.")
        params = by_step(self, params)
        ids = params.pop(f"{self.steps[-1][0]}__ids", ids)
        X, ids, column = ids_for_fit(as_rows(X), ids)
        X, n_rows = as_rows(X), X.shape[0]
        steps = frozen(self.steps, X)
        for step in leaves(dict(steps).values()):
            if not hasattr(step, "get_params") and any(name.endswith("_") for name in vars(step)):
                warnings.warn(_KEEPS_ITS_FIT.format(type(step).__name__), stacklevel=3)
        if has_code(steps):
            params["y"] = y
        elif y is not None and ids is None and looks_like_ids(y, n_rows):
            warnings.warn("y is ignored, but looks like ids; pass them as fit(X, ids=...).", stacklevel=3)
        extras, constants = split_params(params, n_rows)
        recipe = Recipe(steps, constants, ids is not None, column)
        ids = np.arange(n_rows) if ids is None else ids
        table = read_table(X, ids, extras, keep_dtypes=has_code(steps[:-1]), numeric=has_stable_steps(recipe))
        return chain_for(recipe, table).fit()

    def _hold(self, chain: Chain) -> None:
        state = Holding(chain)
        with self._turn(), state.lock:
            self.steps = list(self.steps)
            for step, _, _ in branches(self.steps):
                if isinstance(step, Pipeline):  # which this fit has replaced
                    step._as_in_scikit_learn()
            self.__dict__.update(_state=state, _reading=chain.recipe.reading)
            state.mirror(self.steps)

    def _turn(self) -> Any:
        state = vars(self).get("_state")
        return nullcontext() if state is None else state.lock

    @available_if(_inherits("fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, *, ids: Any = None, **params: Any) -> np.ndarray:
        """Fit, and return `labels_`."""
        if not self._will_hold_rows(ids):
            return self._as_in_scikit_learn().fit_predict(X, y, **params)
        return self.fit(X, y, ids=ids, **params).labels_

    @available_if(_inherits("fit_transform"))
    def fit_transform(self, X: Any, y: Any = None, *, ids: Any = None, **params: Any) -> Any:
        """Fit, and return `transform(X)`."""
        if not self._will_hold_rows(ids):
            return self._as_in_scikit_learn().fit_transform(X, y, **params)
        return self.fit(X, y, ids=ids, **params).transform(X)

    predict = _in_turn("predict")
    predict_proba = _in_turn("predict_proba")
    predict_log_proba = _in_turn("predict_log_proba")
    decision_function = _in_turn("decision_function")
    score = _in_turn("score")
    score_samples = _in_turn("score_samples")
    transform = _in_turn("transform")
    inverse_transform = _in_turn("inverse_transform", takes_raw_rows=False)

    def __getitem__(self, index: Any) -> Any:
        """A step, or a pipeline of some steps, which holds no rows."""
        with self._turn():
            if "_state" in vars(self):
                self._has_fitted_steps()
            part = super().__getitem__(index)
        if isinstance(index, slice) and not index.indices(len(self))[0] and "_reading" in vars(self):
            vars(part)["_reading"] = vars(self)["_reading"]
        return part

    def _sk_visual_block_(self) -> Any:
        """Drawn from unfitted steps, since a fitted encoder would show its categories."""
        return pipeline.Pipeline._sk_visual_block_(pipeline.Pipeline(clone(self.steps, safe=False)))

    @property
    def n_features_in_(self) -> int:
        if "_state" not in vars(self):
            return super().n_features_in_
        return self._state.chain.store.table.values.shape[1]

    @property
    def feature_names_in_(self) -> np.ndarray:
        if "_state" in vars(self):
            table = self._state.chain.store.table
            if table.form == "frame" and all(isinstance(name, str) for name in table.names or ()):
                return np.array(table.names, dtype=object)
        return super().feature_names_in_

    @exclusive
    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = encode_chain(self._chain())
        return header | {"estimator": self._format_name}, arrays

    @classmethod
    def _from_snapshot(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        chain = decode_chain(header, arrays)
        model = cls(clone(chain.recipe.steps, safe=False))
        model._hold(chain)
        return model

    def __getstate__(self) -> dict[str, Any]:
        with self._turn():
            holds = "_state" in vars(self) and self._has_fitted_steps()
            fields = {name: value for name, value in vars(self).items() if name != "_state"}
            if holds:
                chain = pickled_chain(self._state.chain)
                fields |= {"steps": clone(self.steps, safe=False), "_chain": (self._format_version, chain)}
                if visits := portable_visits(self):  # a copy can go stale just as well
                    fields["_visits"] = visits
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update({k: v for k, v in fields.items() if k not in ("_chain", "_visits", "_history")})
        if "_chain" in fields:
            version, chain = fields["_chain"]
            check_version(version, "This pickle")
            self._hold(unpickled_chain(chain))
            resume_visits(self, fields)


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: Any = None, verbose: bool = False
) -> Pipeline:
    """A `Pipeline` of these steps, each named after its class in lower case, as in scikit-learn.

    Examples
    --------
    >>> from kmlib.sklearn import KMeans, StableScaler, make_pipeline
    >>> list(make_pipeline(StableScaler(), KMeans(3)).named_steps)
    ['stablescaler', 'kmeans']
    """
    named = pipeline.make_pipeline(*steps).steps
    return Pipeline(named, memory=memory, transform_input=transform_input, verbose=verbose)
