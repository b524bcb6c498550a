"""The steps of a run and their order, declared once.

The DAGs build their tasks from this declaration. The command line and the backtest go through it with `run`.

    profile -> validate -> evaluate -+-> publish
                                     +-> review
                                     +-> decide -> (for a retrain request) challenge -> report

DAG parsing imports this module, so a step's function is given by name and imported only when the step runs.
"""

import logging
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from driftloop.config import Monitor
from driftloop.errors import NotReadyError, first_line

if TYPE_CHECKING:
    from driftloop.pipeline.context import RunContext

logger = logging.getLogger(__name__)


class When(Enum):
    """The monitors for which something is true of a step."""

    NEVER = auto()
    ALWAYS = auto()
    IF_GATED = auto()  # those whose challengers Driftloop puts to the gate

    def holds_for(self, monitor: Monitor) -> bool:
        return self is When.ALWAYS or (self is When.IF_GATED and monitor.can_gate)


@dataclass(frozen=True)
class Step:
    """One step of a run, which is one task in Airflow."""

    name: str  # also the task's id
    function: str  # as `module:function`; it takes a RunContext first
    follows: "Step | None" = None
    runs: When = When.ALWAYS
    reads_warehouse: When = When.NEVER
    needs_mlflow: bool = False
    failure_stops_followers: bool = True  # a failure never stops a step that does not follow this one
    announces: str | None = None  # a context manager, as `module:function`, that sends the step's news as it ends

    @property
    def sends_messages(self) -> bool:
        """Whether its function takes `page_url`, the address of the monitor's page for messages to link to."""
        return self.announces is not None or self.function == PUBLISH.function

    def load(self) -> Callable[..., Any]:
        """Import the step's function."""
        function: Callable[..., Any] = pkgutil.resolve_name(self.function)
        if self.announces is None:
            return function
        announcing = pkgutil.resolve_name(self.announces)

        def call_and_announce(context: "RunContext", page_url: str | None = None, **arguments: object) -> Any:
            with announcing(context, page_url):
                return function(context, **arguments)

        return call_and_announce


PROFILE = Step(
    "profile",
    "driftloop.pipeline.steps.profile:profile",
    reads_warehouse=When.ALWAYS,
    announces="driftloop.pipeline.steps.notify:notifying_after_outage",
)
VALIDATE = Step("validate", "driftloop.pipeline.steps.validate:validate", follows=PROFILE)
# Evaluate sends its incidents itself, so they go out before any training begins and whatever fails later.
EVALUATE = Step(
    "evaluate",
    "driftloop.pipeline.steps.evaluate:evaluate",
    follows=VALIDATE,
    reads_warehouse=When.ALWAYS,
    announces="driftloop.pipeline.steps.notify:notifying_afterwards",
)
# Publish and review stand beside the decision and not before it, so that an outage of MLflow does not hold it up.
PUBLISH = Step("publish", "driftloop.pipeline.steps.publish:publish", follows=EVALUATE, needs_mlflow=True)
REVIEW = Step(
    "review",
    "driftloop.pipeline.steps.review:review",
    follows=EVALUATE,
    runs=When.IF_GATED,
    reads_warehouse=When.ALWAYS,
    needs_mlflow=True,
)
DECIDE = Step(
    "decide",
    "driftloop.pipeline.steps.decide:decide",
    follows=EVALUATE,
    reads_warehouse=When.IF_GATED,
    announces="driftloop.pipeline.steps.report:reporting_changes",
)
CHALLENGE = Step(
    "challenge",
    "driftloop.pipeline.steps.challenge:challenge",
    follows=DECIDE,
    reads_warehouse=When.ALWAYS,
    needs_mlflow=True,
    failure_stops_followers=False,  # a failed retrain is reported too
)
REPORT = Step("report", PUBLISH.function, follows=CHALLENGE, needs_mlflow=True)

MONITORING_STEPS = (PROFILE, VALIDATE, EVALUATE, PUBLISH, REVIEW, DECIDE)  # once in each run
RETRAINING_STEPS = (CHALLENGE, REPORT)  # once for each retrain request


class StepRunner:
    """Runs steps in this process as Airflow would: a failure stops only the steps that follow the failed one."""

    def __init__(self, context: "RunContext") -> None:
        self._context = context
        self._may_be_followed: set[Step] = set()
        self.failures: dict[Step, Exception] = {}

    def run(self, steps: Iterable[Step], arguments: Mapping[Step, Mapping[str, object]]) -> None:
        """Call each step that is ready and applies to the monitor, with its keyword arguments if it has any."""
        for step in steps:
            is_ready = step.follows is None or step.follows in self._may_be_followed
            if is_ready and step.runs.holds_for(self._context.monitor):
                self.call(step, **arguments.get(step, {}))

    def call(self, step: Step, **arguments: object) -> None:
        """Call one step, whatever came before it. A failure is kept for `raise_first_failure`."""
        try:
            step.load()(self._context, **arguments)
        except Exception as error:
            self.failures.setdefault(step, error)
            if step.failure_stops_followers:
                return
        self._may_be_followed.add(step)

    def raise_first_failure(self) -> None:
        """Raise the first failure, if there was one, and log those that say something else."""
        if not self.failures:
            return
        first = next(iter(self.failures.values()))
        for step, error in self.failures.items():
            if first_line(error) != first_line(first):
                logger.error("%s: %s failed too: %s", self._context.monitor.name, step.name, first_line(error))
        raise first


def run(context: "RunContext", until: datetime | None = None, restate_from: datetime | None = None) -> None:
    """Do in one process what the DAGs do. A failure stops only the steps that follow it, and is raised at the end."""
    runner = StepRunner(context)
    outcomes_before = context.store.retrains.outcomes()
    runner.run(
        MONITORING_STEPS,
        {PROFILE: {"until": until, "restate_from": restate_from}, DECIDE: {"can_trigger_dags": False}},
    )
    if isinstance(runner.failures.get(PROFILE), NotReadyError):
        logger.warning("%s: %s", context.monitor.name, runner.failures[PROFILE])
        return

    requests = _requests_for_trainer(context)
    for window_start in requests:
        runner.run(RETRAINING_STEPS, {CHALLENGE: {"window_start": window_start}})
    if not requests and context.store.retrains.outcomes() != outcomes_before:
        # Review or decide settled a retrain after publish had run. The next run may be a long way off.
        runner.call(REPORT)
    runner.raise_first_failure()


def _requests_for_trainer(context: "RunContext") -> list[datetime]:
    """The windows whose retrain requests await the monitor's trainer: this run's, or one that a crash left."""
    settings = context.monitor.retrain
    if settings is None or settings.trainer is None:
        return []
    return [start for start, outcome in context.store.retrains.outcomes().items() if outcome == "requested"]
