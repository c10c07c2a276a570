"""The sentences that state what was found. Each is worded from the measurements, whichever way they fall."""

from ._topics.audit import audit_finding as audit
from ._topics.baselines import baseline_finding as baseline
from ._topics.baselines import bisecting_check_finding as bisecting_check
from ._topics.baselines import missing_cells_finding as missing_cells
from ._topics.baselines import weighted_replay_finding as weighted_replay
from ._topics.choice import recommendation_finding as recommendation
from ._topics.convergence import baseline_check_finding as baseline_check
from ._topics.convergence import convergence_finding as convergence
from ._topics.data import data_finding as data
from ._topics.defaults import defaults_finding as defaults
from ._topics.many_clusters import many_clusters_finding as many_clusters
from ._topics.overview import abstract_finding as abstract
from ._topics.overview import limits_finding as limits
from ._topics.own_table import own_code_finding as own_code
from ._topics.own_table import own_columns_finding as own_columns
from ._topics.pipelines import pipelines_finding as pipelines
from ._topics.quality import loss_ratio_check_finding as loss_ratio_check
from ._topics.replay import replay_finding as replay
from ._topics.scaling import scaling_finding as scaling
from ._topics.slips import slips_finding as slips
from ._topics.speedups import published_speedups_finding as published_speedups
from ._topics.speedups import retrains_finding as retrains
from ._topics.sweeps import sweep_finding as sweep
from ._topics.timing import divided_cost_finding as divided_cost
from ._topics.timing import latency_finding as latency
from ._topics.timing import quantized_cost_finding as quantized_cost
from ._topics.timing import timing_finding as timing
from ._topics.verdicts import verdicts_finding as verdicts

__all__ = [
    "abstract",
    "audit",
    "baseline",
    "baseline_check",
    "bisecting_check",
    "convergence",
    "data",
    "defaults",
    "divided_cost",
    "latency",
    "limits",
    "loss_ratio_check",
    "many_clusters",
    "missing_cells",
    "own_code",
    "own_columns",
    "pipelines",
    "published_speedups",
    "quantized_cost",
    "recommendation",
    "replay",
    "retrains",
    "scaling",
    "slips",
    "sweep",
    "timing",
    "verdicts",
    "weighted_replay",
]
