"""The interface that every task implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Self

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.metrics import Metric
from driftloop.core.tasks.registry import Loss, TaskSpec
from driftloop.core.tasks.target import LabelEncoding, LabelledOutputs, Target

Link = Literal["logit", "identity", "log"]

# Small boosted trees, which fit a round's sample in a fraction of a second and give the same answer every time.
QUICK_MODEL_SETTINGS = {
    "learning_rate": 0.2,
    "max_bins": 63,
    "max_leaf_nodes": 24,
    "early_stopping": False,
    "random_state": 0,
}
QUICK_MODEL_ITERATIONS = 40


class RowGrouping(NamedTuple):
    """How a warehouse may group rows, so that the groups, as weighted rows, give the same metrics.

    At most one of `by_score` and `by_error` is set.
    """

    numeric_columns: list[str]  # the warehouse must hold these as numbers
    by_value: list[str]  # columns to group by their exact values
    by_score: str | None = None  # a score to group into narrow bins
    by_error: tuple[str, str] | None = None  # the label and the output, whose difference is grouped into narrow bins


class CalibrationInput(NamedTuple):
    """What one of the estimator's calibration models is given of the monitored model's output."""

    output: Floats
    predicted: Bools  # rows where the monitored model picked this calibration model's class


class CalibrationOutcome(NamedTuple):
    """What one of the estimator's calibration models learns to predict."""

    link: Link
    values: Floats


class RealisedAndExpected(NamedTuple):
    """Each row's label set against what the estimator expected of it."""

    expected_levels: Floats  # shaped as `Task.label_levels`
    residuals: Floats  # the levels less the expected levels
    excess_loss: Floats  # the loss beyond what was expected; its mean is 0 while the model is as good as it was
    error: Floats
    expected_error: Floats

    @property
    def residual(self) -> Floats:
        """One number for each row: its residual, or its excess loss where the label has several levels."""
        return self.residuals[:, 0] if self.residuals.shape[1] == 1 else self.excess_loss


@dataclass(frozen=True)
class Task(ABC):
    """One kind of prediction problem, bound to the columns of one model. `factory.task_for` makes one."""

    spec: TaskSpec
    target: Target
    encoding: LabelEncoding = field(default_factory=LabelEncoding)

    error_name: ClassVar[str]  # what a sentence calls the mean of `RealisedAndExpected.error`
    error_is_share: ClassVar[bool]  # whether that mean is shown as a percentage

    def with_encoding(self, encoding: LabelEncoding) -> Self:
        return replace(self, encoding=encoding)

    @property
    def baseline_model(self) -> Self | None:
        """The same task, bound to the baseline model's columns."""
        target = self.target.baseline_model
        return replace(self, target=target) if target else None

    # Reading the log.

    @property
    @abstractmethod
    def numeric_output(self) -> str | None:
        """The column of the model's main output that is a number, if it has one. Cutoffs apply to it."""

    @abstractmethod
    def read(self, chunk: Chunk) -> LabelledOutputs:
        """The chunk's labels and outputs as arrays. A column that the chunk lacks is missing in every row."""

    @abstractmethod
    def has_label(self, chunk: Chunk) -> Bools:
        """Which rows have a label, without reading the outputs. The chunk must have the label's column."""

    @abstractmethod
    def fit_encoding(self, outputs: LabelledOutputs) -> LabelEncoding:
        """How to encode the label from now on, given a sample of the reference."""

    def check_classes(self, column: str, classes: Sequence[str]) -> None:  # noqa: B027
        """Raise InputError if the classes in a label or prediction column contradict the configuration."""

    @property
    @abstractmethod
    def grouping(self) -> RowGrouping | None:
        """How rows may be grouped in SQL before `accumulate`, or None if they must be read one by one."""

    # Metrics.

    @abstractmethod
    def accumulate(self, outputs: LabelledOutputs) -> MetricAccumulator:
        """The sums that the metrics need, over the rows that have both a label and an output."""

    def metrics(self, accumulator: MetricAccumulator) -> list[Metric]:
        """The performance metrics. Their names and order depend on the target alone, and never on the data."""
        return list(self._metrics(accumulator)) if self.target.has_outputs else []

    @abstractmethod
    def _metrics(self, accumulator: MetricAccumulator) -> Iterator[Metric]:
        """As `metrics`, for a target that has outputs."""

    # Losses, by which two models are compared.

    @abstractmethod
    def default_loss(self, outputs: LabelledOutputs) -> Loss:
        """The loss to use where the monitor names none."""

    @abstractmethod
    def row_losses(self, outputs: LabelledOutputs, loss: Loss) -> Floats:
        """Each row's loss; NaN where the label or the output is missing."""

    @abstractmethod
    def constant_guess_loss(self, outputs: LabelledOutputs, loss: Loss) -> float:
        """The mean loss of the best model that ignores its inputs. Every row must have a label."""

    @abstractmethod
    def label_variance(self, outputs: LabelledOutputs) -> float:
        """How varied the labels are. Every row must have one."""

    # Running models.

    @abstractmethod
    def scores_from(self, probabilities: Floats, model_classes: list[str]) -> dict[str, Floats]:
        """What a model would log in the target's score columns. `model_classes` is empty if it names none."""

    @abstractmethod
    def quick_model_outputs(
        self, train_features: Floats, train_labels: Array, test_features: Floats, test: LabelledOutputs
    ) -> LabelledOutputs:
        """`test`, with the logged outputs replaced by those of a quick model fitted to the training rows."""

    # The label as numbers.

    @abstractmethod
    def label_as_number(self, outputs: LabelledOutputs) -> Floats:
        """One number for each row's label, by which a categorical feature's levels can be ordered."""

    @abstractmethod
    def centred_label(self, outputs: LabelledOutputs) -> Floats:
        """A small number for each row's label, whose variance sets the loss of a constant guess. 0 if none does."""

    @abstractmethod
    def label_matrix(self, outputs: LabelledOutputs) -> Floats:
        """The labels as columns whose means show whether two groups of these rows differ. Needs no encoding."""

    @abstractmethod
    def label_levels(self, outputs: LabelledOutputs) -> Floats:
        """The encoded label, with a column for each of `level_suffixes`; NaN where there is no label."""

    @property
    @abstractmethod
    def level_suffixes(self) -> list[str]:
        """For each column of `label_levels`, what follows the name of a metric of that column."""

    @abstractmethod
    def label_scores(self, outputs: LabelledOutputs, levels: Floats) -> dict[str, Floats]:
        """By metric, the row scores whose means show a shift in the label itself."""

    @abstractmethod
    def label_basis(self, levels: Floats) -> Floats:
        """The design matrix with which a row score is regressed on `label_levels`."""

    # Expected performance. `performance.estimator` fits and runs the calibration models that these describe.

    @abstractmethod
    def calibration_inputs(self, outputs: LabelledOutputs) -> dict[str, CalibrationInput]:
        """The input of each calibration model, by its name."""

    @abstractmethod
    def calibration_outcomes(self, outputs: LabelledOutputs) -> dict[str, CalibrationOutcome]:
        """The outcome of each calibration model, by its name."""

    @abstractmethod
    def expectations(self, outputs: LabelledOutputs, calibrated: dict[str, Floats]) -> Floats:
        """The calibration models' predictions as a matrix, a row for each row. Only this task reads its columns."""

    @abstractmethod
    def accumulate_expected(self, outputs: LabelledOutputs, expected: Floats) -> MetricAccumulator:
        """What `accumulate` should give once these rows have labels, from their `expectations`."""

    @abstractmethod
    def compare_with_expected(self, outputs: LabelledOutputs, levels: Floats, expected: Floats) -> RealisedAndExpected:
        """Set each row's label, encoded as `label_levels`, against its `expectations`."""

    @abstractmethod
    def expected_losses(self, outputs: LabelledOutputs, expected: Floats, loss: Loss) -> Floats:
        """What `row_losses` should give on average, from the rows' `expectations`. `loss` is a `default_loss`."""

    @abstractmethod
    def error_codes(self, outputs: LabelledOutputs, comparison: RealisedAndExpected) -> Ints:
        """Each row as sequential detectors read it: twice the label plus the prediction, each being 0 or 1.

        A task with no positive class gives 1 for an error and 0 otherwise. A row with no excess loss may give anything.
        """
