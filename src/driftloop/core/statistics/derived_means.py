"""Cut-offs, confidence, the gap to a baseline model, the business metric with its lift, and offline mismatches."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.statistics.base import Statistic, WindowData

MAX_MISMATCH = 0.01


class DerivedMeans(Statistic):
    def series(self) -> Iterator[Series]:
        counts, (means, squares, cubes) = self._moments(self.reference.profile)
        sds = np.sqrt(np.maximum(np.nan_to_num(squares - means**2), 0))
        skews = np.nan_to_num(ratio(cubes - 3 * means * sds**2 - means**3, sds**3, 0))
        for one, mean, sd, skew in zip(self.schema.derived_metrics, means, sds, skews, strict=True):
            name = ("", one.column, one.metric)
            if one.kind == "mismatch":
                yield Series(*name, sd=MAX_MISMATCH**0.5, side=1, about="skew", limit=MAX_MISMATCH)
            elif one.kind in ("above", "disagreement"):
                yield Series(*name, "share", "share", mean, unit=0.1, about="output")
            elif one.kind == "business" and not self._arms:
                yield Series(*name, "loss", "mean", mean, sd, skew, _business_unit(mean, sd), side=-1, about="business")
            else:
                yield Series(
                    *name,
                    "location" if one.kind == "gap" else "advisory",
                    "mean",
                    mean,
                    sd,
                    skew,
                    sd or 1.0,
                    about="output",
                )
        if self._arms:
            # With a control group, only the lift can alarm: the market moves both.
            treated, control = self._arms
            column, lift = self.schema.derived_metrics[treated].column, means[treated] - means[control]
            sd = np.sqrt((sds[self._arms] ** 2 * counts[self._arms[::-1]]).sum() / max(counts[self._arms].sum(), 1))
            yield Series(
                "", column, "lift", "loss", "mean", lift, sd, unit=_business_unit(lift, sd), side=-1, about="business"
            )
            yield Series("", column, "lift_pct", follows="lift")

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        counts, (means, _, _) = self._moments(observed.profile)
        yield MetricValues.of(means, counts)
        if self._arms:
            (treated, control), sizes = means[self._arms], counts[self._arms]
            yield MetricValues.of(
                [treated - control, 100 * ratio(treated - control, abs(control))], ratio(sizes.prod(), sizes.sum(), 0)
            )

    @property
    def _arms(self) -> list[int]:
        """The treated and the control group's places, if there is a control group."""
        found = [index for index, one in enumerate(self.schema.derived_metrics) if one.kind in ("business", "control")]
        return found if len(found) == 2 else []

    @staticmethod
    def _moments(profile: Profile) -> tuple[Floats, Floats]:
        return profile.derived_sums[:, 0], ratio(profile.derived_sums[:, 1:].T, profile.derived_sums[:, 0])


def _business_unit(level: float, sd: float) -> float:
    """Revenue is mostly zeros, so a tenth of its sd can be all of it; a fall of 5% counts too."""
    return float(min(sd, abs(level) / 2) or sd or 1.0)
