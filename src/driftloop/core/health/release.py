"""A bad release: a new model version that is worse than those before it. It stands while that version serves."""

from collections.abc import Collection
from datetime import datetime
from functools import reduce

import msgspec

from driftloop.core.baseline import Baseline
from driftloop.core.data.conditions import Condition
from driftloop.core.data.formatting import format_share
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.health.measures import shortfall_of
from driftloop.core.health.memory import Batch, Days
from driftloop.core.health.performance import Performance, with_class_sums
from driftloop.core.health.sentences import LOSS_NAMES, Wording, format_losses
from driftloop.core.health.standard import Standard
from driftloop.core.health.versions import Comparison, VersionComparer, sums_of
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.label_totals import VersionTotals
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema

_VERSIONS_KEPT = 20
_MISSED_ROWS = 5  # a version has stopped serving once it has had none of the rows where this many were expected
_HARMED_SIZE = 2  # the other versions' loss is so high that a bad release cannot explain that day


class Release(msgspec.Struct):
    """A version that has been found to be worse."""

    condition: Condition
    share: float  # of the traffic, when it last served
    rows_since: int = 0  # that other versions have served since then

    @property
    def serves(self) -> bool:
        return self.share * self.rows_since < _MISSED_ROWS


class ReleaseState(msgspec.Struct):
    """What the check of releases hands from one window to the next."""

    first_seen: dict[str, datetime] = msgspec.field(default_factory=dict)  # by version; `EPOCH` if it is not new
    worse: dict[str, Release] = msgspec.field(default_factory=dict)  # by version

    @property
    def conditions(self) -> list[Condition]:
        return [release.condition for release in self.worse.values() if release.serves]

    def add_versions(self, versions: Collection[str], moment: datetime) -> None:
        self.first_seen |= {version: moment for version in versions if version not in self.first_seen}
        while len(self.first_seen) > max(_VERSIONS_KEPT, len(versions)):
            del self.first_seen[next(version for version in self.first_seen if version not in versions)]

    def older_than(self, version: str) -> set[str]:
        """The versions that came before it, and that it can be compared with."""
        first_seen = self.first_seen.get(version, EPOCH)
        return {name for name, seen in self.first_seen.items() if seen < first_seen and name not in self.worse}

    def accept(self, condition: Condition) -> None:
        version = condition.segment.removeprefix(f"{condition.column}=")
        self.worse.pop(version, None)
        self.first_seen[version] = EPOCH

    def explains(self, batch: Batch, standard: Standard) -> bool:
        """Did a bad release serve some of this batch, while any other versions did well enough?"""
        others = batch.totals.versions.keys() - self.worse.keys()
        if len(others) == len(batch.totals.versions):
            return False
        return not shortfall_of("loss", standard)(sums_of(batch, others)).size >= _HARMED_SIZE

    def follow_traffic(self, window: Window, rows: int, served: dict[str, int], remembered: Collection[str]) -> None:
        """Note which bad versions served in a window. One is forgotten once none of its labels is remembered."""
        for version, release in list(self.worse.items()):
            if served.get(version):
                release.share, release.rows_since = served[version] / rows, 0
                release.condition = release.condition._replace(rows=Window(release.condition.rows.start, window.end))
            else:
                release.rows_since += rows
            if not release.serves and version not in remembered:
                del self.worse[version]


def reference_versions(baseline: Baseline) -> list[str]:
    """The versions that served in the reference."""
    columns = baseline.reference.schema.columns_of(CategoricalColumn)
    return [level for _, column in columns if column.name == baseline.target.version for level in column.levels]


def rows_by_version(schema: ProfileSchema, profile: Profile, column_name: str) -> dict[str, int]:
    """How many of a window's rows each version served."""
    position = schema.index[column_name]
    column = schema.columns[position]
    assert isinstance(column, CategoricalColumn)
    counts = profile.counts[0, schema.bins(position)][: column.rare_bin].tolist()
    return dict(zip(column.levels, counts, strict=False)) | profile.unseen[position]


def find_releases(state: ReleaseState, labels: LabelBaseline, standard: Standard, days: Days, wording: Wording) -> None:
    """Add to the state each new version that these days show to be worse."""
    column = labels.estimator.target.version or ""
    for version in sorted(days.versions - state.worse.keys()):
        first_seen, older = state.first_seen.get(version, EPOCH), state.older_than(version)
        if not older:
            continue
        comparer = VersionComparer(labels, standard, version, older)
        comparison = comparer.side_by_side(days)
        # Unless its first day is among these, the days before them are not its predecessor's last.
        if comparison is None and first_seen > days.starts[0]:
            comparison = comparer.after_predecessor(days)
        if comparison is None:
            continue
        sentence = _sentence(comparison, version, older, standard, wording)
        new_days = comparison.new_days
        rows = Window(min(first_seen, new_days.logged.start), new_days.logged.end)
        condition = Condition("release", "version", column, sentence, rows, comparison.size, f"{column}={version}")
        share = _performance(new_days, [version]).rows / Performance(new_days.sums.sum(0)).rows
        state.worse[version] = Release(condition, float(share))


def _sentence(comparison: Comparison, version: str, older: set[str], standard: Standard, wording: Wording) -> str:
    new_days, old_days = comparison.new_days, comparison.old_days
    new, old = _performance(new_days, [version]), _performance(old_days, older)
    if comparison.measure == "roc_auc":
        name, figures = "ROC AUC", (f"{new.roc_auc:.2f}", f"{old.roc_auc:.2f}")
    elif comparison.measure == "recall":
        name, figures = "recall", (format_share(float(new.recall)), format_share(float(old.recall)))
    else:
        name, figures = LOSS_NAMES[standard.loss_name], format_losses(standard.loss_name, new.loss, old.loss)
    compared = sorted(old_days.versions & older)
    others = f"version {compared[0]}" if len(compared) == 1 else "the earlier versions"
    then = "" if old_days.logged == new_days.logged else f" {wording.calendar.period(old_days.logged)}"
    when = wording.period(new_days)
    return f"{when} the {name} of version {version} was {figures[0]}, against {figures[1]} for {others}{then}."


def _performance(days: Days, versions: Collection[str]) -> Performance:
    """Of all the rows that these versions served, pooled."""
    parts = [part for batch in days.batches for name, part in batch.totals.versions.items() if name in versions]
    pooled = reduce(VersionTotals.merge, parts)
    return Performance(with_class_sums(days.batches[0].task, pooled.losses, pooled.accumulator))
