"""A chain as a file or a pickle. A file holds no fitted transformer: loading fits them to the raw rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..cluster import KMeans
from ..cluster._base import Deletable
from ..cluster._stored import Arrays, prefixed, restore, unprefixed
from ._chain import Chain
from ._recipe import Recipe
from ._stable_chain import StableChain, chain_for
from ._step_format import class_name, decode, encode, output_of, set_output
from ._store import Store
from ._table import Table
from ._table_format import decode_table, encode_table

_INSTEAD = "Pickle the pipeline instead; a pickle forgets just as well, but runs code when it is loaded."


def _encode_last(last: Deletable) -> tuple[dict[str, Any], Arrays]:
    """Its parameters and its result. Its rows follow from the raw ones."""
    class_name(type(last))  # refuses a subclass
    header, arrays = last._snapshot()
    encode(list(header["params"].values()))
    return header, {name: array for name, array in arrays.items() if name not in ("X", "ids", "weights")}


def encode_chain(chain: Chain) -> tuple[dict[str, Any], Arrays]:
    recipe, steps, last = chain.recipe, [], None
    arrays: Arrays = {}
    for name, step in recipe.steps:
        try:
            if name == recipe.steps[-1][0] and isinstance(step, Deletable):
                (last, arrays), step = _encode_last(chain.last), None
            steps.append([name, encode(step)])
        except ValueError as error:
            raise ValueError(f"Cannot save the step {name!r}: {error}. {_INSTEAD}") from None
    try:
        if recipe.params:
            raise ValueError(f"it was fitted with {min(recipe.params)}")
        table, rows = encode_table(chain.store.remaining())
        ids = {"given": recipe.has_ids, "column": encode(recipe.id_column)}
    except ValueError as error:
        raise ValueError(f"Cannot save this pipeline: {error}. {_INSTEAD}") from None
    header = {"steps": steps, "last": last, "last_output": output_of(chain.last), "table": table, "ids": ids}
    return header, rows | prefixed("last.", arrays)


def decode_chain(header: dict[str, Any], arrays: Arrays) -> Chain:
    """The chain of an untrusted file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _decoded(header, arrays)
    except Exception as error:  # steps raise all kinds, and may quote a row
        failure = type(error).__name__
    raise ValueError(f"its steps, rows and result do not fit together ({failure})")


def _decoded(header: dict[str, Any], arrays: Arrays) -> Chain:
    steps = [(name, decode(entry)) for name, entry in header["steps"]]
    if header["last"] is not None:
        steps[-1] = (steps[-1][0], KMeans())  # any of ours, until its rows are made
    Pipeline(steps)._validate_steps()
    has_ids, column = header["ids"]["given"], decode(header["ids"]["column"])
    hash(column)
    if type(has_ids) is not bool or (header["last"] is None and isinstance(steps[-1][1], Deletable)):
        raise ValueError("malformed")
    table = decode_table(header["table"], arrays)
    if not {name.partition("__")[0] for name in table.extras} <= dict(steps).keys():
        raise ValueError("weights for no step")
    chain = chain_for(Recipe(steps, {}, has_ids, column), table)
    X = chain.fit_transformers()
    if header["last"] is None:
        chain.fit_last(X)
    else:
        chain.last = _restored(header["last"], unprefixed("last.", arrays), X, chain)
        set_output(chain.last, header["last_output"])
        steps[-1] = (steps[-1][0], clone(chain.last))
    del X
    chain.store.table = table._replace(values=table.values.copy())  # the file's memory holds every id
    return chain


def _restored(header: dict[str, Any], arrays: Arrays, X: Any, chain: Chain) -> Deletable:
    if X.shape[1:] != arrays["fit.centres"].shape[1:]:  # before a wide sparse X is made dense
        raise ValueError("other columns")
    reader, table = KMeans(), chain.store.table
    matrix = reader._matrix(X.toarray() if hasattr(X, "toarray") else X, reset=True)
    arrays = arrays | {"X": matrix, "ids": table.ids}
    if chain.recipe.last_weights in table.extras:
        arrays["weights"] = table.extras[chain.recipe.last_weights]
    last = restore(header, arrays)
    names = [list(getattr(model, "feature_names_in_", ())) for model in (last, reader)]
    if not isinstance(last, Deletable) or names[0] != names[1]:
        raise ValueError("another last step")
    return last


def pickled_chain(chain: Chain) -> dict[str, Any]:
    """Plain containers and public classes, none of which a later request changes."""
    last = chain.last
    return {
        "recipe": chain.recipe._asdict(),
        "table": chain.store.remaining()._asdict(),
        "transformers": None if isinstance(chain, StableChain) else chain.transformers,
        "last": (type(last), last.__getstate__()) if isinstance(last, Deletable) else (None, last),
        "labels": chain.labels,
    }


def unpickled_chain(fields: dict[str, Any]) -> Chain:
    recipe, table = Recipe(**fields["recipe"]), Table(**fields["table"])
    if fields["transformers"] is None:
        chain = chain_for(recipe, table._replace(values=np.array(table.values), ids=np.array(table.ids)))
        chain.fit_transformers()
    else:
        chain = Chain(recipe, Store(table))
        chain.transformers, chain.labels = fields["transformers"], fields["labels"]
    kind, last = fields["last"]
    chain.last = last if kind is None else object.__new__(kind)
    if kind is not None:
        chain.last.__setstate__(last)
    return chain
