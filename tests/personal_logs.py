"""A log full of personal values, and ways to search a store for them."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import sqlalchemy as sa

from driftloop.pipeline import environment
from driftloop.store import codec, tables
from driftloop.store.database import Database
from tests.support import day, write

DAYS, ROWS, BURST_FROM = 22, 100, 16
PERSONAL = re.compile(r"[\w.]+@clinic\.example|REQ-\d+|Okafor\w*|diagnosis|41555\d{5}|7700\d{5}")


def personal_logs():
    """One address and one phone number fill most rows from `BURST_FROM`. No generator is used, so it never changes."""
    row = np.arange(DAYS * ROWS)
    noise = [np.sin(row * row * step) for step in (0.731, 1.913, 2.377, 2.903)]
    person, bursts = (row * row * 7 + row // 3) % 149, (row >= BURST_FROM * ROWS) & (row % 5 < 3)
    frame = pd.DataFrame({"ts": day(0) + pd.to_timedelta(row * 864, unit="s"), "a": noise[0].round(3)})
    frame["plan"], frame["score"] = np.where(noise[1] > 0, "free", "pro"), (frame["a"] + 1.1) / 2.2
    frame["prediction"], frame["label"] = (frame["a"] > 0).astype(int), (frame["a"] > noise[2]).astype(int)
    frame["label_ts"] = frame["ts"] + pd.Timedelta(days=1)
    frame["email"] = np.where(bursts, "jane.doe@clinic.example", [f"person{each}@clinic.example" for each in person])
    frame["phone"] = 4155500000 + np.where(bursts, 50001, (person * 37 + row % 2) % 149 * 601)
    frame["last_name"] = [f"Okafor{'abcdefg'[each % 7]}" for each in row * row // 11]
    frame["owner"] = np.where(noise[3] > 0.2, "ann@clinic.example", "bob@clinic.example")
    frame["request"], frame["request_id"] = [f"REQ-{each}" for each in row], 770000000 + row
    frame["payload"] = [f'{{"diagnosis": {each % 3}}}' for each in row]
    return frame


def personal_monitor(folder, frame=None, **settings):
    reference = {"start": f"{day(0):%F}", "end": f"{day(14):%F}"}
    settings = {"reference": reference, "segments": ["plan", "owner"]} | settings
    return write(folder, personal_logs() if frame is None else frame, **settings)


def as_text(stored):
    """A decoded blob, with every array's numbers written out."""
    if isinstance(stored, dict):
        return as_text(list(stored.items()))
    if isinstance(stored, list) and codec.is_packed_array(stored):
        array = codec.unpack_array(stored)
        return "" if array.dtype.kind in "bu" else " ".join(map(as_text, np.unique(array).tolist()))
    if isinstance(stored, list | tuple):
        return " ".join(map(as_text, stored))
    return (str(int(stored)) if stored.is_integer() else "") if isinstance(stored, float) else str(stored)


def stored_text(*, blobs=True, views=True):
    """Everything in the store's blobs, in its other cells, or in both."""
    with closing(Database(environment.store_url())) as database:
        cells = {
            cell for table in tables.metadata.tables.values() for row in database.read(sa.select(table)) for cell in row
        }
    texts = [as_text(cell) for cell in cells if views and not isinstance(cell, bytes)]
    texts += [as_text(codec.decode_untyped(cell)) for cell in cells if blobs and isinstance(cell, bytes)]
    return "\n".join(texts)


def free_pages(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA freelist_count").fetchone()[0]
