"""The changes of unit that can be named."""

import math
from typing import NamedTuple

from driftloop.core.data.arrays import Floats

_POWERS_OF_TEN = (1, 2, 3, 6)


class Conversion(NamedTuple):
    """A linear map: new value = scale * old value + offset. It has no name if it was fitted to a window."""

    name: str
    scale: float
    offset: float = 0.0

    @property
    def is_power_of_ten(self) -> bool:
        return not self.offset and self.scale > 0 and round(math.log10(self.scale), 9) % 1 == 0

    def undo(self, values: Floats) -> Floats:
        return (values - self.offset) / self.scale


def _both_ways(source: str, target: str, scale: float, offset: float = 0.0) -> list[Conversion]:
    return [
        Conversion(f"{source} to {target}", scale, offset),
        Conversion(f"{target} to {source}", 1 / scale, -offset / scale),
    ]


UNCHANGED = Conversion("", 1)
FLIPPED_SIGN = Conversion("a flipped sign", -1)
CONVERSIONS = [
    *_both_ways("Celsius", "Fahrenheit", 1.8, 32),
    *_both_ways("Celsius", "Kelvin", 1, 273.15),
    *_both_ways("Kelvin", "Fahrenheit", 1.8, -459.67),
    *_both_ways("miles", "kilometres", 1.609344),
    *_both_ways("kilograms", "pounds", 2.204623),
    *_both_ways("inches", "centimetres", 2.54),
    *_both_ways("metres", "feet", 3.28084),
    *_both_ways("minutes", "seconds", 60),
    *_both_ways("hours", "seconds", 3600),
    *(Conversion(f"values multiplied by {10**power:,}", 10.0**power) for power in _POWERS_OF_TEN),
    *(Conversion(f"values divided by {10**power:,}", 10.0**-power) for power in _POWERS_OF_TEN),
    FLIPPED_SIGN,
]
