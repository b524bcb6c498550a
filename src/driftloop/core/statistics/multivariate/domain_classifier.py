"""A classifier that tries to tell the window's rows from the reference's."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import head
from driftloop.core.statistics.multivariate.encoding import MIN_ROWS, Encoding

_STORED_ROWS = 8_000  # bounds the baseline's size
_MIN_DESCRIBED_AUC = 0.53  # nearer to 0.5, a description would be of noise
_DISCOUNT_PER_CONDITION = 0.95  # a longer description must separate the rows better to be chosen
_KEY = ("", "", "domain_auc")


class DomainClassifier(Statistic):
    """Detects any change in the features' joint distribution, and describes the rows that are new.

    Source: the classifier two-sample test. Boosted trees learn to tell the window's rows from as many of the
    reference's, on half of each. `domain_auc` = their ROC AUC on the other halves, which is 0.5 when the two are
    alike. A shallow tree then gives the description.

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"age": [30] * 800 + [60] * 200}, {"age": [30] * 200 + [60] * 800}
    >>> show("domain_classifier", reference, window, digits=1)
    domain_auc = 0.8 (rows where age > 30 went from 20% to 80%)
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        return {"rows": Encoding(reference).encode(head(sample, _STORED_ROWS)).astype(np.float32)}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._encoding = Encoding(reference)

    def series(self) -> Iterator[Series]:
        """The one series. Its sd is Mann and Whitney's, for half of the window's rows against as many others."""
        rows, dimensions = self.fitted["rows"].shape
        is_usable = rows >= MIN_ROWS and dimensions > 0
        yield Series(
            segment="",
            column="",
            metric="domain_auc",
            family="detector",
            center=0.5,
            sd=3**-0.5,
            unit=0.3,
            side=1,
            unavailable_reason="" if is_usable else f"it needs a feature and {MIN_ROWS} reference rows",
        )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Train a new classifier on this window's sample and as many of the reference's rows."""
        count = min(len(data.sample), len(self.fitted["rows"]))
        if count < MIN_ROWS or not self._encoding.dimensions:
            yield Block.undefined([_KEY], count)
            return
        window_rows = self._encoding.encode(data.sample)[:count]
        rows = np.vstack([window_rows.astype(np.float32), self._draw_reference_rows(window_rows)])
        in_window = np.repeat([True, False], count)
        auc = _held_out_auc(rows, in_window)
        note = _describe_new_rows(self._encoding, rows, in_window) if auc > _MIN_DESCRIBED_AUC else None
        yield Block.single(_KEY, auc, count, note=note)

    def _draw_reference_rows(self, window_rows: Floats) -> Array:
        """As many stored rows as the window has.

        The window's own values seed the draw. So it is repeatable, but one draw's quirks do not mark every window.
        """
        stored = self.fitted["rows"]
        random = np.random.default_rng(int(np.abs(window_rows).sum() * 1000))
        return stored[random.permutation(len(stored))[: len(window_rows)]]


def _held_out_auc(rows: Array, in_window: Bools) -> float:
    """Train on the even rows, and test on the odd ones."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    # Small, because one is trained for every window.
    model = HistGradientBoostingClassifier(
        max_iter=20, learning_rate=0.25, max_leaf_nodes=12, max_bins=32, early_stopping=False
    )
    is_training = np.arange(len(rows)) % 2 == 0
    model.fit(rows[is_training], in_window[is_training])
    scores, labels = model.decision_function(rows[~is_training]), in_window[~is_training]
    return QuantileSketch.of(scores[labels]).exceeds(QuantileSketch.of(scores[~labels]))


def _describe_new_rows(encoding: Encoding, rows: Array, in_window: Bools) -> Note | None:
    """Describe the node of a shallow tree whose share of the rows grew most significantly."""
    from sklearn.tree import DecisionTreeClassifier

    model = DecisionTreeClassifier(max_depth=3, min_samples_leaf=0.01, random_state=0).fit(rows, in_window)
    tree = model.tree_
    passes_through = model.decision_path(rows).toarray().astype(bool)  # by row and node
    window_shares, reference_shares = passes_through[in_window].mean(axis=0), passes_through[~in_window].mean(axis=0)
    growth = (window_shares - reference_shares) / np.sqrt(window_shares + reference_shares)
    node = int(np.argmax(growth * _DISCOUNT_PER_CONDITION ** tree.compute_node_depths()))

    # Any row in the node shows the way to it, and a node's ancestors have lower numbers than it has.
    row = int(passes_through[:, node].argmax())
    conditions, columns = [], []
    for ancestor in np.flatnonzero(passes_through[row, :node]):
        dimension, threshold = tree.feature[ancestor], tree.threshold[ancestor]
        conditions.append(encoding.dimensions[dimension].describe_split(threshold, rows[row, dimension] > threshold))
        columns.append(encoding.names[dimension])
    if not conditions:
        return None
    text = f"rows where {' and '.join(conditions)} went from {reference_shares[node]:.0%} to {window_shares[node]:.0%}"
    return Note(text, list(dict.fromkeys(columns)))
