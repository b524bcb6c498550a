"""Users' own checks: functions of a DataFrame of the window's sample."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.errors import InputError, first_line


class Custom(Statistic):
    """A number is charted under the budget. True or False is a rule, and False alarms. A dict gives several."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        fitted = {}
        for spec in reference.settings.functions if resources else ():
            assert resources is not None
            function = resources.function(spec)
            try:
                results = _results(spec, function(resources.frame(sample)))
                is_rule = [isinstance(value, bool | np.bool_) for value in results.values()]
                fitted[f"values {spec}"] = np.array([[float(value) for value in results.values()], is_rule], float)
            except Exception as error:  # users' code can raise anything
                raise InputError(
                    f"the check {spec} failed on the reference: {first_line(error)}. "
                    "It takes a DataFrame, and returns a number, True or False, or a dict of them"
                ) from None
            fitted[f"names {spec}"] = np.array(list(results), str)
        return fitted

    def series(self) -> Iterator[Series]:
        for spec in self.reference.settings.functions:
            for name, (usual, is_rule) in zip(
                self.fitted[f"names {spec}"].tolist(), self.fitted[f"values {spec}"].T, strict=True
            ):
                if is_rule:
                    yield Series("", "", name, sd=0.0, side=-1, limit=0.5)
                else:
                    # Nothing is known of its scale, so the least effect is a hundredth of its level.
                    yield Series("", "", name, "detector", center=usual, unit=abs(np.nan_to_num(usual)) / 10 or 1e-6)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        for spec in self.reference.settings.functions:
            names, note = self.fitted[f"names {spec}"].tolist(), None
            values = [np.nan] * len(names)
            if observed.resources and len(observed.sample):
                try:
                    results = _results(
                        spec, observed.resources.function(spec)(observed.resources.frame(observed.sample))
                    )
                    values = [float(results.get(name, np.nan)) for name in names]
                except Exception as error:  # one broken check must not stop the others
                    # The message is left out, since it may quote a row.
                    note = Note(f"the check raised {type(error).__name__}", [])
            yield from (MetricValues.of(value, len(observed.sample), note=note) for value in values)


def _results(spec: str, returned: Any) -> dict[str, Any]:
    name = f"custom:{spec.rpartition(':')[2]}"
    return (
        {f"{name}:{key}": value for key, value in returned.items()}
        if isinstance(returned, Mapping)
        else {name: returned}
    )
