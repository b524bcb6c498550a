"""Labelled samples of the shared logs."""

import pyarrow as pa

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import ARRIVED, TIME
from driftloop.core.data.windows import Window
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.tasks.target import Target
from tests.core.performance.support import fit_schema
from tests.support import day

TARGET = Target("binary", "label", "prediction", {"1": "score"}, positive="1")


def days(first, end):
    return Window(day(first), day(end))


def sample_of(frame, loss=None):
    times = {TIME: frame["ts"], ARRIVED: frame["label_ts"]}
    frame = frame.assign(**{name: values.dt.as_unit("us").astype("int64") for name, values in times.items()})
    chunk = Chunk(pa.Table.from_pandas(frame, preserve_index=False))
    return LabelledSample(chunk, fit_schema(chunk, numeric=["a", "b"]), TARGET, loss)
