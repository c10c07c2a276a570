"""The report's tables. Each function saves its table with `Report.keep` and returns it."""

from ._topics.audit import audit_table as audit
from ._topics.baselines import baseline_table as baseline
from ._topics.baselines import missing_cells_table as missing_cells
from ._topics.choice import options_table as options
from ._topics.convergence import baseline_check_table as baseline_check
from ._topics.convergence import iterations_table as iterations
from ._topics.convergence import tolerances_table as tolerances
from ._topics.data import conditions_table as conditions
from ._topics.data import datasets_table as datasets
from ._topics.data import incidents_table as incidents
from ._topics.defaults import default_speedups_table as default_speedups
from ._topics.defaults import defaults_table as defaults
from ._topics.many_clusters import many_clusters_table as many_clusters
from ._topics.own_table import own_clusters_table as own_clusters
from ._topics.own_table import own_columns_table as own_columns
from ._topics.pipelines import pipelines_table as pipelines
from ._topics.quality import loss_ratio_check_table as loss_ratio_check
from ._topics.quality import quality_after_table as quality_after
from ._topics.replay import replay_work_table as replay_work
from ._topics.reprints import paper_quality_table as paper_quality
from ._topics.reprints import paper_times_table as paper_times
from ._topics.reprints import report_quality_table as report_quality
from ._topics.reprints import report_times_table as report_times
from ._topics.speedups import published_speedups_table as published_speedups
from ._topics.speedups import retrains_table as retrains
from ._topics.sweeps import sweep_table as sweep
from ._topics.timing import algorithm_speedups_table as algorithm_speedups
from ._topics.timing import latency_table as latency
from ._topics.timing import losses_table as losses
from ._topics.timing import speedups_table as speedups
from ._topics.verdicts import evidence_table as evidence
from ._topics.verdicts import verdict_summary_table as verdict_summary
from ._topics.verdicts import verdicts_table as verdicts

__all__ = [
    "algorithm_speedups",
    "audit",
    "baseline",
    "baseline_check",
    "conditions",
    "datasets",
    "default_speedups",
    "defaults",
    "evidence",
    "incidents",
    "iterations",
    "latency",
    "loss_ratio_check",
    "losses",
    "many_clusters",
    "missing_cells",
    "options",
    "own_clusters",
    "own_columns",
    "paper_quality",
    "paper_times",
    "pipelines",
    "published_speedups",
    "quality_after",
    "replay_work",
    "report_quality",
    "report_times",
    "retrains",
    "speedups",
    "sweep",
    "tolerances",
    "verdict_summary",
    "verdicts",
]
