"""The tasks, with what the configuration and the front ends need to know of each.

Classes are named and not imported, so that a monitor file can be checked without loading NumPy.
"""

from dataclasses import dataclass
from typing import Literal

TaskName = Literal["binary", "multiclass", "regression"]
Loss = Literal["error", "brier", "log_loss", "mae", "mse"]

PROBABILITY_LOSSES: tuple[Loss, ...] = ("brier", "log_loss")  # these need a model's scores as well as its predictions


@dataclass(frozen=True)
class TaskSpec:
    """The facts about a task that hold whatever the data."""

    implementation: str  # the subclass of `Task`, as `module:Class`
    losses: tuple[Loss, ...]  # the first needs only predictions
    headline_metric: str  # the one that reports lead with
    numeric: bool = False  # labels and predictions are numbers, and not classes
    score_per_class: bool = False  # `model.score` maps each class to a column, and is not one column's name
    has_positive_class: bool = False  # `model.positive`, `fairness` and the `lfr` detector apply

    @property
    def prediction_loss(self) -> Loss:
        """The loss to use for a model that may give no scores."""
        return self.losses[0]


TASKS: dict[str, TaskSpec] = {
    "binary": TaskSpec(
        "driftloop.core.tasks.binary:Binary",
        losses=("error", *PROBABILITY_LOSSES),
        headline_metric="accuracy",
        has_positive_class=True,
    ),
    "multiclass": TaskSpec(
        "driftloop.core.tasks.multiclass:Multiclass",
        losses=("error", *PROBABILITY_LOSSES),
        headline_metric="accuracy",
        score_per_class=True,
    ),
    "regression": TaskSpec(
        "driftloop.core.tasks.regression:Regression",
        losses=("mae", "mse"),
        headline_metric="mae",
        numeric=True,
    ),
}
HEADLINE_METRICS = tuple(dict.fromkeys(spec.headline_metric for spec in TASKS.values()))


def task_spec(name: str | None, *, numeric_label: bool = False) -> TaskSpec:
    """The named task's spec.

    A monitor with no model names no task. Its label is then read as a multiclass model's would be, or as a
    regression's if the label is known to be numeric.
    """
    if name:
        return TASKS[name]
    return TASKS["regression" if numeric_label else "multiclass"]
