"""What the evaluator is given of each window."""

from collections.abc import Callable
from dataclasses import dataclass, field

from driftloop.core.alarms.monitor_charts import ChartedWindow
from driftloop.core.data.results import ValidationRow
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Window
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.profiling.form import WindowForm
from driftloop.core.profiling.profile import Profile
from driftloop.core.retraining.probe import RetrainProbe


@dataclass(frozen=True)
class WindowMeasurement:
    """What was measured of one window."""

    window: Window
    rows: int
    metric_values: MetricValues
    arrived_labels: ArrivedLabels | None  # the labels that arrived in it, whenever their rows were logged
    load_profile: Callable[[], Profile]
    schema_breaks: list[ValidationRow] = field(default_factory=list)  # failed expectations that are faults outright
    probe: RetrainProbe | None = None
    form: WindowForm | None = None

    @property
    def charted(self) -> ChartedWindow:
        return ChartedWindow(self.window, self.metric_values, self.arrived_labels)
