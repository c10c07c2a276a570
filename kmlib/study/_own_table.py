"""A user's columns and clusters, in the table's own units."""

from collections.abc import Iterator

import numpy as np

from ..datasets import Table
from ._methods import DEFAULT_ITERATIONS, Recipe
from ._tables import Rows
from ._tasks import Task
from ._workload import Workload


def tasks(data: Workload, table: Table) -> Iterator[Task]:
    recipe = Recipe("kmeans_default", DEFAULT_ITERATIONS, 0)
    yield Task(columns, (table,), ("columns",), {"dataset": data.name})
    yield Task(clusters, (data, recipe, table), ("clusters",), recipe.keys(data))


def columns(table: Table) -> Rows:
    used = [
        {"column": name, "used": True, "low": x.min(), "high": x.max(), "mean": x.mean(), "sd": x.std()}
        for name, x in zip(table.columns, table.values.T, strict=True)
    ]
    left_out = [{"column": name, "used": False, "reason": reason} for name, reason in table.left_out.items()]
    return {"columns": used + left_out}


def clusters(data: Workload, recipe: Recipe, table: Table) -> Rows:
    model = recipe.fit(data)
    labels, rows = model.labels_, []
    for cluster, centre in enumerate(table.unscale(model.cluster_centers_)):
        members = table.values[labels == cluster]
        spreads = members.std(axis=0) if len(members) else np.full(len(centre), np.nan)
        rows += [
            {"cluster": cluster, "size": len(members), "column": name, "centre": value, "sd": spread}
            for name, value, spread in zip(table.columns, centre, spreads, strict=True)
        ]
    return {"clusters": rows}
