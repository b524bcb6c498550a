"""The registry. A new statistic is a module in `statistics`, a line here and a test.

Classes are named and not imported, so that a monitor file can be checked without loading NumPy.
"""

from importlib import import_module
from typing import Any

# Always on. These need only a profile, so they also run on labels and in `compare`.
UNIVARIATE = {
    "volume": "univariate.volume:Volume",
    "rates": "univariate.rates:Rates",
    "moments": "univariate.moments:Moments",
    "shares": "univariate.shares:Shares",
    "buckets": "univariate.buckets:Buckets",
    "divergences": "univariate.divergences:Divergences",
    "distances": "univariate.distances:Distances",
    "ranks": "univariate.ranks:Ranks",
}
# On in every monitor. The last five measure nothing until a section of the monitor gives them something.
DEFAULT = {
    "correlations": "multivariate.correlations:Correlations",
    "associations": "multivariate.associations:Associations",
    "row_means": "derived_means:DerivedMeans",
    "parity": "outputs.parity:Parity",
    "training_skew": "univariate.training_skew:TrainingSkew",
    "comparisons": "lag_comparisons:LagComparisons",
    "custom": "custom:Custom",
}
# Turned on in `checks`. These run on predictions and on labels.
OF_OUTPUTS = {
    "class_ratio": "outputs.class_ratio:ClassRatio",
    "fisher": "outputs.fisher:Fisher",
    "noncentral_fisher": "outputs.fisher:NoncentralFisher",
    "fitted_ks": "outputs.fitted_ks:FittedKS",
}
OPTIONAL = OF_OUTPUTS | {
    "hdddm": "multivariate.hdddm:HDDDM",
    "domain_classifier": "multivariate.domain_classifier:DomainClassifier",
    "autoencoder": "multivariate.autoencoder:Autoencoder",
    "isolation_forest": "multivariate.isolation_forest:IsolationForest",
    "clusters": "multivariate.clusters:Clusters",
    "novelty": "multivariate.novelty:Novelty",
    "md3": "multivariate.md3:MarginDensity",
    "robustness": "outputs.robustness:Robustness",
}
STATISTICS = UNIVARIATE | DEFAULT | OPTIONAL
# Functions of `sequential`. All read the stream of errors; those marked true can read any metric instead.
SEQUENTIAL = {"ddm": False, "lfr": False, "adwin": True, "hddm_a": True, "hddm_w": True, "page_hinkley": True}


def statistic(name: str) -> Any:
    module, _, attribute = STATISTICS[name].partition(":")
    return getattr(import_module(f"driftloop.core.statistics.{module}"), attribute)
