"""Can a classifier tell the window's rows from the reference's? A shallow tree then says which rows are new."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.multivariate.encoding import LEAST_ROWS, Encoding

_KEPT_ROWS = 8_000
_WORTH_DESCRIBING = 0.53


class DomainClassifier(Statistic):
    """ROC AUC on held-out halves: 0.5 when the two are alike."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        return {"rows": Encoding(reference).of(Chunk(sample.table.slice(0, _KEPT_ROWS))).astype(np.float32)}

    def series(self) -> Iterator[Series]:
        rows, width = self.fitted["rows"].shape
        unavailable_reason = (
            "" if rows >= LEAST_ROWS and width else f"it needs a feature and {LEAST_ROWS} reference rows"
        )
        # Mann and Whitney's variance, for half of the window's rows against as many of the reference's.
        yield Series(
            "",
            "",
            "domain_auc",
            "detector",
            center=0.5,
            sd=3**-0.5,
            unit=0.3,
            side=1,
            unavailable_reason=unavailable_reason,
        )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        encoding, kept = Encoding(self.reference), self.fitted["rows"]
        count = min(len(observed.sample), len(kept))
        if count < LEAST_ROWS or not len(encoding):
            yield MetricValues.of(np.nan, count)
            return
        ours = encoding.of(observed.sample)[:count]
        # Other reference rows for each window, so that one draw's quirks do not mark them all.
        theirs = kept[np.random.default_rng(int(np.abs(ours).sum() * 1000)).permutation(len(kept))[:count]]
        rows, is_new = np.vstack([ours.astype(np.float32), theirs]), np.arange(2 * count) < count
        train = np.arange(2 * count) % 2 == 0
        model = HistGradientBoostingClassifier(
            max_iter=20, learning_rate=0.25, max_leaf_nodes=12, max_bins=32, early_stopping=False
        )
        scores = model.fit(rows[train], is_new[train]).decision_function(rows[~train])
        auc = QuantileSketch.of(scores[is_new[~train]]).exceeds(QuantileSketch.of(scores[~is_new[~train]]))
        yield MetricValues.of(auc, count, note=_describe(encoding, rows, is_new) if auc > _WORTH_DESCRIBING else None)


def _describe(encoding: Encoding, rows: Floats, is_new: np.ndarray) -> Note | None:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=0.01, random_state=0).fit(rows, is_new)
    paths = tree.decision_path(rows).toarray().astype(bool)
    new, old = paths[is_new].mean(0), paths[~is_new].mean(0)
    # A further condition must earn its place.
    node = int(np.argmax((new - old) / np.sqrt(new + old) * 0.95 ** tree.tree_.compute_node_depths()))
    row = int(paths[:, node].argmax())
    steps = [step for step in np.flatnonzero(paths[row]) if step < node]
    splits = [(tree.tree_.feature[step], tree.tree_.threshold[step]) for step in steps]
    if not splits:
        return None
    where = " and ".join(encoding.condition(feature, cut, rows[row, feature] > cut) for feature, cut in splits)
    columns = list(dict.fromkeys(encoding.names[feature] for feature, _ in splits))
    return Note(f"rows where {where} went from {old[node]:.0%} to {new[node]:.0%}", columns)
