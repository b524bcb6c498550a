"""Every statistic, by the name under which monitors ask for it and baselines store it.

A new statistic is a module in this package, a line here and a test. Classes are named and not imported, so that a
monitor file can be checked without loading NumPy. Stored baselines refer to the keys, so never rename one.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftloop.core.statistics.base import Statistic

# Always on. These need only a profile, so they also run on labels and in `compare`.
UNIVARIATE = {
    "volume": "univariate.volume:Volume",
    "rates": "univariate.rates:Rates",
    "moments": "univariate.moments:Moments",
    "shares": "univariate.shares:Shares",
    "many_levels": "univariate.many_levels:ManyLevels",
    "buckets": "univariate.buckets:Buckets",
    "divergences": "univariate.divergences:Divergences",
    "distances": "univariate.distances:Distances",
    "ranks": "univariate.ranks:Ranks",
}
_FEATURE_PAIRS = {
    "correlations": "multivariate.correlations:Correlations",
    "associations": "multivariate.associations:Associations",
}
# These declare no series until a section of the monitor gives them something to measure.
_CONFIGURED = {
    "row_means": "derived_means:DerivedMeans",
    "parity": "outputs.parity:Parity",
    "training_skew": "univariate.training_skew:TrainingSkew",
    "comparisons": "lag_comparisons:LagComparisons",
    "custom": "custom:Custom",
}
# These run on predictions, and on labels too.
OF_OUTPUTS = {
    "class_ratio": "outputs.class_ratio:ClassRatio",
    "fisher": "outputs.fisher:Fisher",
    "noncentral_fisher": "outputs.fisher:NoncentralFisher",
    "fitted_ks": "outputs.fitted_ks:FittedKS",
}
_FEATURE_DETECTORS = {
    "hdddm": "multivariate.hdddm:HDDDM",
    "domain_classifier": "multivariate.domain_classifier:DomainClassifier",
    "autoencoder": "multivariate.autoencoder:Autoencoder",
    "isolation_forest": "multivariate.isolation_forest:IsolationForest",
    "clusters": "multivariate.clusters:Clusters",
    "novelty": "multivariate.novelty:Novelty",
}
# These need the model's scores, or the model itself.
_MODEL_DETECTORS = {
    "md3": "multivariate.md3:MarginDensity",
    "robustness": "outputs.robustness:Robustness",
}

DEFAULT = _FEATURE_PAIRS | _CONFIGURED  # on in every monitor
OPTIONAL = OF_OUTPUTS | _FEATURE_DETECTORS | _MODEL_DETECTORS  # turned on by a monitor's `checks`
MULTIVARIATE = _FEATURE_PAIRS | _FEATURE_DETECTORS  # need only features, so `compare` accepts them as `checks`
STATISTICS = UNIVARIATE | DEFAULT | OPTIONAL

# The detectors of `core.alarms.sequential`, which `checks` turns on too. Each reads the stream of errors; the value
# says whether it can read any column's metric instead.
SEQUENTIAL = {"ddm": False, "lfr": False, "adwin": True, "hddm_a": True, "hddm_w": True, "page_hinkley": True}


def statistic(name: str) -> type["Statistic"]:
    """Import the class that is registered under `name`."""
    return resolve_name(f"driftloop.core.statistics.{STATISTICS[name]}")
