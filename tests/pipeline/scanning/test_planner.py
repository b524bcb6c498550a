"""Which windows a run scans, from stored and current checksums alone."""

from datetime import timedelta

from driftloop.core.data.windows import Window
from driftloop.pipeline.scanning.planner import NewWindow, ScanPlanner, StoredWindow
from driftloop.store.records import BaselineRecord, Checksums, Origin, OriginKind, ProfileRecord
from driftloop.warehouse.checksum_records import LabelChecksum, RowChecksum
from driftloop.warehouse.checksums import WindowChecksum
from tests.support import START, day


def window(number):
    return Window(day(number), day(number + 1))


def checksum(rows="same", labels="same", *, totals="100,2.5", settings="same"):
    return WindowChecksum(RowChecksum(totals, rows, settings), LabelChecksum("0:60;1:40", labels, "same"))


SAME = checksum()


def stored(number, current=SAME, *, flags="|True|True", text=None, **readable):
    checksums = text or Checksums(str(SAME.rows), f"{SAME.labels}{flags}")
    return StoredWindow(ProfileRecord(*window(number), 1, 100, checksums), current, **readable)


def plan(windows, due=(), *, has_label_baseline=True, hold_days=0, **settings):
    baseline = BaselineRecord(
        number=1,
        fingerprint="first",
        origin=Origin(OriginKind.REFERENCE),
        starts_at=day(0),
        has_labels=has_label_baseline,
        labels_tried=None,
        hold=timedelta(days=hold_days),
        delay=timedelta(0),
        checksum_columns=[],
    )
    planner = ScanPlanner({1: baseline}, **{"fingerprint": "first", "clock": day(4), "has_labels": True} | settings)
    return planner.plan(windows, [NewWindow(window(number), 1, SAME) for number in due])


def scans(*arguments, **settings):
    """Each job as its day, and what is scanned."""
    return [
        ((job.window.start - START).days, "labels" if job.labels_only else "rows" if job.keeps_labels else "all")
        for job in plan(*arguments, **settings).jobs
    ]


def test_nothing_is_scanned_or_written_when_nothing_has_changed():
    assert plan([stored(0), stored(1)]) == ([], {}, [])


def test_label_updates_come_before_changed_and_new_windows():
    windows = [stored(1, checksum(rows="other")), stored(2, checksum(labels="more"))]
    assert scans(windows, due=[3]) == [(2, "labels"), (1, "all"), (3, "all")]


def test_a_monitor_without_labels_ignores_their_checksum():
    assert scans([stored(0, checksum(labels="more"))], has_labels=False) == []


def test_labels_are_measured_again_as_they_mature():
    assert scans([stored(number, flags="|True|False") for number in (1, 2)], hold_days=2) == [(1, "labels")]


def test_labels_are_measured_again_once_the_baseline_has_its_own():
    before = [stored(0, flags="|False|True")]
    assert scans(before, has_label_baseline=False) == []
    assert scans(before) == [(0, "labels")]


def test_only_what_can_still_be_read_is_scanned():
    changed = checksum("other", "more")
    windows = [
        stored(0, changed, has_rows=False, has_labels=False),
        stored(1, changed, has_rows=False),
        stored(2, changed, has_labels=False),
    ]
    assert scans(windows, restate_from=day(0)) == [(1, "labels"), (2, "rows")]
    assert plan(windows).unreadable == [window(0), window(1)]


def test_windows_that_were_compared_with_a_changed_one_are_scanned_too_unless_they_are_lost():
    windows = [stored(0), stored(1, checksum(rows="other")), stored(2, has_rows=False), stored(3)]
    assert scans(windows, has_comparisons=True) == [(1, "all"), (3, "all")]


def test_an_earlier_versions_checksums_are_compared_by_their_totals_and_then_replaced():
    labels = "0:60;1:40|True|True"
    texts = [Checksums("100,2.5", labels), Checksums("100,nan", labels), Checksums("", "|True|True")]
    result = plan([stored(number, text=text) for number, text in enumerate(texts)])
    assert result.jobs == []
    assert list(result.renewed.values()) == [stored(0).record.checksums] * 3
    texts = [Checksums("100,2.6", labels), Checksums("100,2.5", "0:59;1:41|True|True")]
    assert scans([stored(number, text=text) for number, text in enumerate(texts)]) == [(1, "labels"), (0, "all")]


def test_an_edited_source_restates_nothing_whether_it_gives_the_same_rows_or_others():
    moved = stored(0, checksum("other engine", settings="edited"))
    filtered = stored(1, checksum("other", totals="90,1.5", settings="edited"))
    result = plan([moved, filtered], fingerprint="second")
    assert (result.jobs, list(result.renewed), result.unreadable) == ([], [window(0)], [window(1)])
