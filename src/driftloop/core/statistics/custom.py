"""Users' own checks."""

from collections.abc import Iterator, Mapping
from typing import SupportsFloat, cast

import numpy as np

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note, Series
from driftloop.core.privacy.personal_values import hide_personal, is_personal
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.errors import InputError, first_line

_RULE_LIMIT = 0.5  # between False and True
_UNIT_AT_ZERO = 1e-6  # for a number that is 0 in the reference, so that almost any change counts


class Custom(Statistic):
    """Detects whatever a user's function of the window's sample, as a DataFrame, does.

    Formula: `custom:<function>` is what the function returns. A number is charted under the false-alarm budget.
    True or False is a rule, and False alarms. A dict gives a series for each key, `custom:<function>:<key>`.

    >>> from driftloop.core.data.settings import MeasurementSettings
    >>> from driftloop.core.statistics.example import show
    >>> def prices(rows):
    ...     return {"top": rows["price"].max(), "positive": (rows["price"] > 0).all()}
    >>> settings = MeasurementSettings(functions=("checks.py:prices",))
    >>> show("custom", reference={"price": [5, 8]}, window={"price": [-1, 9]}, settings=settings, check=prices)
    custom:prices:top = 9
    custom:prices:positive = 0
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Run each check on the reference, to learn its metrics, their values and which of them are rules."""
        if resources is None:
            return {}
        fitted: Fitted = {}
        for spec in reference.settings.functions:
            function = resources.function(spec)
            try:
                results = _by_metric(spec, function(resources.frame(sample)), reference.schema)
                values = [float(result) for result in results.values()]
            except Exception as error:  # users' code can raise anything
                raise InputError(
                    f"the check {spec} failed on the reference: {first_line(error)}. "
                    "It takes a DataFrame, and returns a number, True or False, or a dict of them"
                ) from None
            is_rule = [isinstance(result, bool | np.bool_) for result in results.values()]
            fitted[f"values {spec}"] = np.array([values, is_rule], float)
            fitted[f"names {spec}"] = np.array(list(results), str)
        return fitted

    def series(self) -> Iterator[Series]:
        for spec in self.reference.settings.functions:
            for metric, (center, is_rule) in zip(self._metrics(spec), self.fitted[f"values {spec}"].T, strict=True):
                if is_rule:
                    yield Series(segment="", column="", metric=metric, sd=0.0, side=-1, limit=_RULE_LIMIT)
                else:
                    # Nothing is known of its scale, so at the default minimum effect it must move by 1% of its level.
                    unit = abs(np.nan_to_num(center)) / 10 or _UNIT_AT_ZERO
                    yield Series(segment="", column="", metric=metric, family="detector", center=center, unit=unit)

    def measure(self, data: WindowData) -> Iterator[Block]:
        for spec in self.reference.settings.functions:
            yield self._run(spec, data)

    def _run(self, spec: str, data: WindowData) -> Block:
        """Run one check. If it raises, its values are undefined and the other checks go on."""
        metrics = self._metrics(spec)
        keys = [("", "", metric) for metric in metrics]
        rows = len(data.sample)
        if data.resources is None or not rows:
            return Block.undefined(keys, rows)
        try:
            function = data.resources.function(spec)
            results = _by_metric(spec, function(data.resources.frame(data.sample)), self.schema)
            values = [float(results.get(metric, np.nan)) for metric in metrics]
        except Exception as error:
            # The error's message is left out, since it may quote a row.
            return Block.undefined(keys, rows, Note(f"the check raised {type(error).__name__}", []))
        return Block(keys=keys, values=values, sizes=rows)

    def _metrics(self, spec: str) -> list[str]:
        return self.fitted[f"names {spec}"].tolist()


def _by_metric(spec: str, returned: object, schema: ProfileSchema) -> dict[str, SupportsFloat]:
    """Name what a check returned. The caller finds out whether it is numbers."""
    metric = f"custom:{spec.rpartition(':')[2]}"
    if isinstance(returned, Mapping):
        keys = _without_personal([str(key) for key in returned], schema)
        return {f"{metric}:{key}": value for key, value in zip(keys, returned.values(), strict=True)}
    return {metric: cast(SupportsFloat, returned)}


def _without_personal(keys: list[str], schema: ProfileSchema) -> list[str | None]:
    """A check that groups by a column returns its values as keys. Those that the column hides are hashed."""
    hidden = set()
    for _, column in schema.columns_of(CategoricalColumn):
        if len(column.record.hashes):
            names = column.names.known_names(keys)
            hidden |= {key for key, name in zip(keys, names, strict=True) if name and name != key}
    return hide_personal(keys, schema.salt, lambda key: key in hidden or is_personal(key))
