"""The registry. A new statistic is a module in `statistics`, a line here and a test.

Classes are named and not imported, so that a monitor file can be checked without loading NumPy.
"""

from importlib import import_module
from typing import Any

# Always on. These need only a profile, so they also run on labels and in `compare`.
UNIVARIATE = {
    "volume": "volume:Volume",
    "rates": "rates:Rates",
    "moments": "moments:Moments",
    "shares": "shares:Shares",
    "buckets": "buckets:Buckets",
    "divergences": "divergences:Divergences",
    "distances": "distances:Distances",
    "ranks": "ranks:Ranks",
}
# On in every monitor. The last five measure nothing until a section of the monitor gives them something.
DEFAULT = {
    "correlations": "correlations:Correlations",
    "associations": "associations:Associations",
    "row_means": "row_means:RowMeans",
    "parity": "parity:Parity",
    "training_skew": "training_skew:TrainingSkew",
    "comparisons": "comparisons:Comparisons",
    "custom": "custom:Custom",
}
# Turned on in `checks`. These run on predictions and on labels.
OF_OUTPUTS = {
    "class_ratio": "class_ratio:ClassRatio",
    "fisher": "fisher:Fisher",
    "noncentral_fisher": "fisher:NoncentralFisher",
    "fitted_ks": "fitted_ks:FittedKS",
}
OPTIONAL = OF_OUTPUTS | {
    "hdddm": "hdddm:HDDDM",
    "domain_classifier": "domain_classifier:DomainClassifier",
    "autoencoder": "autoencoder:Autoencoder",
    "isolation_forest": "isolation_forest:IsolationForest",
    "clusters": "clusters:Clusters",
    "novelty": "novelty:Novelty",
    "md3": "md3:MarginDensity",
    "robustness": "robustness:Robustness",
}
STATISTICS = UNIVARIATE | DEFAULT | OPTIONAL
# Functions of `sequential`. All read the stream of errors; those marked true can read any metric instead.
SEQUENTIAL = {"ddm": False, "lfr": False, "adwin": True, "hddm_a": True, "hddm_w": True, "page_hinkley": True}


def statistic(name: str) -> Any:
    module, _, attribute = STATISTICS[name].partition(":")
    return getattr(import_module(f"driftloop.core.statistics.{module}"), attribute)
