"""Labelled samples of the shared logs, probes of them, and made-up evidence."""

from datetime import UTC

import numpy as np
import pyarrow as pa

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.system_columns import ARRIVED, TIME
from driftloop.core.data.windows import Window
from driftloop.core.retraining.evidence import Comparison, GainEvidence
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.retraining.period_sample import PeriodSample
from driftloop.core.retraining.probe import DayLosses, Prober, RetrainProbe
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import Target
from tests.core.performance.support import fit_schema
from tests.support import between, day

TARGET = Target("binary", "label", "prediction", {"1": "score"}, positive="1")


def days(first, end):
    return Window(day(first), day(end))


def chunk_of(frame):
    times = {TIME: frame["ts"], ARRIVED: frame["label_ts"]}
    frame = frame.assign(**{name: values.dt.as_unit("us").astype("int64") for name, values in times.items()})
    return Chunk(pa.Table.from_pandas(frame, preserve_index=False))


def sample_of(frame, loss=None):
    chunk = chunk_of(frame)
    return LabelledSample(chunk, fit_schema(chunk, numeric=["a", "b"]), TARGET, loss)


def period_sample_of(frame, target=TARGET, as_of=1_000):
    sample = PeriodSample(task_for(target), [TIME], day(as_of))
    sample.add(chunk_of(frame))
    return sample


def probe_of(frame, target=TARGET, *, loss=None, serving_since=0):
    """A probe of the days from 21 to 28, trained on those before."""
    samples = [period_sample_of(frame[between(frame, *span)], target) for span in ((0, 21), (21, 28))]
    schema = fit_schema(chunk_of(frame.head(500)), numeric=["a", "b"])
    return Prober(schema, target, day(serving_since), UTC, loss).probe(days(0, 21), days(21, 28), samples)


def gain_of(probe):
    return Comparison(probe.loss, probe.days).gain


def weekly_probe(week, gains, noise=0.01):
    """A probe of one week, with a gain for each day or one for all. `noise` is a day's standard error."""
    first = 7 * week
    losses = [
        DayLosses(days(number, number + 1), 100, 100.0, 20.0, 20.0 * (1 - gain), (20.0 * noise) ** 2)
        for number, gain in enumerate(np.broadcast_to(gains, 7).tolist(), start=first)
    ]
    return RetrainProbe(days(first, first + 7), days(first - 56, first), "brier", losses)


def evidence_of(*weeks, noise=0.01, incidents=(), evidence=None, first_week=0):
    """The evidence after a probe of each week, given its gains. It is added to `evidence`, if that is given."""
    evidence = evidence or GainEvidence()
    for week, gains in enumerate(weeks, start=first_week):
        evidence.update(weekly_probe(week, gains, noise), incidents, AlarmSettings())
    return evidence
