"""Finds the task for a target."""

from pkgutil import resolve_name

from driftloop.core.tasks.base import Task
from driftloop.core.tasks.registry import task_spec
from driftloop.core.tasks.target import Target


def task_for(target: Target, *, numeric_label: bool = False) -> Task:
    """The task that reads and scores this target. `numeric_label` counts only where there is no model."""
    spec = task_spec(target.task, numeric_label=numeric_label)
    task_class: type[Task] = resolve_name(spec.implementation)
    return task_class(spec, target)
