"""Which windows a run scans, from stored and current checksums alone."""

from datetime import timedelta

from driftloop.core.data.windows import Window
from driftloop.pipeline.scanning.planner import ScanPlanner
from driftloop.store.records import BaselineRecord, Checksums, Origin, OriginKind, ProfileRecord
from tests.support import START, day

UNCHANGED = ("rows", "labels")


def window(number):
    return Window(day(number), day(number + 1))


def baseline(number=1, *, has_labels=True, hold_days=0):
    return BaselineRecord(
        number=number,
        fingerprint="",
        origin=Origin(OriginKind.REFERENCE),
        starts_at=day(0),
        has_labels=has_labels,
        labels_tried=None,
        hold=timedelta(days=hold_days),
        delay=timedelta(0),
        checksum_columns=[],
    )


def stored(number, *, baseline=1, row_count=100, labels="labels|True|True"):
    return ProfileRecord(*window(number), baseline, row_count, Checksums("rows", labels))


def planner(**settings):
    """Days 0 to 3 are stored, and nothing is due."""
    defaults = {
        "baselines": [baseline()],
        "stored": [stored(number) for number in range(4)],
        "due": [],
        "clock": day(4),
        "recheck_from": day(0),
        "checksum_from": day(0),
        "has_labels": True,
    }
    return ScanPlanner(**defaults | settings)


def plan(planner, changes=None):
    """Each job as (day, baseline, what is scanned), given the days whose checksums have changed in the logs."""
    checksums = dict.fromkeys(planner.windows_to_checksum(), UNCHANGED)
    checksums |= {window(number): changed for number, changed in (changes or {}).items()}
    return [
        ((job.window.start - START).days, job.baseline, "labels" if job.labels_only else "all")
        for job in planner.plan(checksums)
    ]


def test_nothing_is_scanned_when_nothing_has_changed():
    assert plan(planner()) == []


def test_label_updates_come_before_changed_and_new_windows():
    changes = {1: ("other rows", "labels"), 2: ("rows", "more labels")}
    assert plan(planner(due=[window(4)]), changes) == [(2, 1, "labels"), (1, 1, "all"), (4, 1, "all")]


def test_a_monitor_without_labels_ignores_their_checksum():
    unlabelled = planner(has_labels=False, stored=[stored(0, labels="")])
    assert plan(unlabelled, {0: ("rows", "more labels")}) == []


def test_labels_are_measured_again_as_they_mature():
    immature = [stored(number, labels="labels|True|False") for number in (1, 2)]
    assert plan(planner(baselines=[baseline(hold_days=2)], stored=immature)) == [(1, 1, "labels")]


def test_labels_are_measured_again_once_the_baseline_has_its_own():
    before = [stored(0, labels="labels|False|True")]
    assert plan(planner(baselines=[baseline(has_labels=False)], stored=before)) == []
    assert plan(planner(stored=before)) == [(0, 1, "labels")]


def test_old_windows_are_final_unless_they_follow_a_gap():
    assert planner(recheck_from=day(3)).windows_to_checksum() == [window(3)]
    with_gap = [stored(0), stored(1, row_count=0), stored(2), stored(3)]
    assert planner(recheck_from=day(3), stored=with_gap).windows_to_checksum() == [window(1), window(2), window(3)]


def test_a_catch_up_takes_no_checksum_of_windows_that_can_no_longer_change():
    catch_up = planner(stored=[], due=[window(0), window(1)], checksum_from=day(1))
    assert catch_up.windows_to_checksum() == [window(1)]
    assert plan(catch_up) == [(0, 1, "all"), (1, 1, "all")]


def test_windows_from_before_the_monitor_changed_stay_unless_they_are_restated():
    changes = {1: ("other rows", "labels")}
    assert plan(planner(baselines=[baseline(2)]), changes) == []
    assert plan(planner(baselines=[baseline(2)], restate_from=day(2)), changes) == [(2, 2, "all"), (3, 2, "all")]


def test_windows_that_were_compared_with_a_changed_one_are_scanned_too():
    changes = {0: ("rows", "more labels"), 2: ("other rows", "labels")}
    assert plan(planner(has_comparisons=True), changes) == [(0, 1, "labels"), (2, 1, "all"), (3, 1, "all")]
