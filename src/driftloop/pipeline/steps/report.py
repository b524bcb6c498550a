"""Reports what becomes of a retrain outside the steps that `publish` follows. The next run may be a long way off."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from driftloop.errors import DriftloopError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.steps.publish import publish

logger = logging.getLogger(__name__)


@contextmanager
def reporting_changes(context: RunContext, page_url: str | None = None) -> Iterator[None]:
    """Publish after the block if it has changed a retrain, even if it then raised."""
    before = _standing(context)
    try:
        yield
    finally:
        if _standing(context) != before:
            try_to_publish(context, page_url)


def try_to_publish(context: RunContext, page_url: str | None = None) -> None:
    """Publish, but do not fail the work that is done if that cannot be."""
    try:
        publish(context, page_url)
    except DriftloopError as error:
        logger.warning(
            "%s: the next run will report this, since it cannot be sent now: %s", context.monitor.name, error
        )


def _standing(context: RunContext) -> list[tuple[str, str]]:
    return [(record.outcome, record.reason) for record in context.store.retrains.all()]
