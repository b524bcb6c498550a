"""The part of a baseline that needs labels."""

from datetime import datetime, timedelta

import msgspec

from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.slices import FeatureSlices
from driftloop.core.profiling.reference import Reference


class LabelBaseline(msgspec.Struct, frozen=True, rename={"estimator": "forecast", "history": "track"}):
    """The part that needs labels. It is fitted once enough of the reference's have arrived."""

    since: datetime
    hold: timedelta  # how long a window's labels wait before they are judged; zero if early ones are typical
    delay: timedelta  # how long most take
    reference: Reference  # of the label column
    estimator: PerformanceEstimator
    cuts: list[FeatureSlices]
    series: list[Series]
    history: MetricHistory
    usual: dict[str, dict[str, tuple[float, float]]]  # by segment and metric: the centre, and the sd between windows
