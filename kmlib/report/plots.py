"""The report's plots. Each function saves its figure with `Report.keep` and returns it."""

from ._topics.audit import audit_plot as audit
from ._topics.baselines import baselines_plot as baselines
from ._topics.convergence import convergence_plot as convergence
from ._topics.data import class_balance_plot as class_balance
from ._topics.defaults import headline_plot as headline
from ._topics.many_clusters import many_clusters_plot as many_clusters
from ._topics.own_table import own_clusters_plot as own_clusters
from ._topics.pipelines import pipelines_plot as pipelines
from ._topics.quality import loss_ratios_plot as loss_ratios
from ._topics.quality import quality_after_plot as quality_after
from ._topics.scaling import scaling_plot as scaling
from ._topics.sweeps import sweep_plot as sweep
from ._topics.timing import methods_plot as methods
from ._topics.timing import trajectory_plot as trajectory

__all__ = [
    "audit",
    "baselines",
    "class_balance",
    "convergence",
    "headline",
    "loss_ratios",
    "many_clusters",
    "methods",
    "own_clusters",
    "pipelines",
    "quality_after",
    "scaling",
    "sweep",
    "trajectory",
]
