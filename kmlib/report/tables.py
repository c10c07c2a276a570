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
from ._topics.overview import verdicts_table as verdicts
from ._topics.quality import loss_ratio_check_table as loss_ratio_check
from ._topics.quality import quality_after_table as quality_after
from ._topics.replay import default_speedups_table as default_speedups
from ._topics.replay import replay_work_table as replay_work
from ._topics.reprints import paper_quality_table as paper_quality
from ._topics.reprints import paper_times_table as paper_times
from ._topics.reprints import report_quality_table as report_quality
from ._topics.reprints import report_times_table as report_times
from ._topics.sweeps import sweep_table as sweep
from ._topics.timing import algorithm_speedups_table as algorithm_speedups
from ._topics.timing import latency_table as latency
from ._topics.timing import speedups_table as speedups

__all__ = [
    "algorithm_speedups",
    "audit",
    "baseline",
    "baseline_check",
    "conditions",
    "datasets",
    "default_speedups",
    "incidents",
    "iterations",
    "latency",
    "loss_ratio_check",
    "missing_cells",
    "options",
    "paper_quality",
    "paper_times",
    "quality_after",
    "replay_work",
    "report_quality",
    "report_times",
    "speedups",
    "sweep",
    "tolerances",
    "verdicts",
]
