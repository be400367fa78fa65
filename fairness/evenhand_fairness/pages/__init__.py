"""What the reports and the console share: the stylesheet, the plots, and the frame of a report."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


@dataclass(frozen=True)
class Scale:
    """An axis whose ends and ticks are round numbers."""

    ticks: tuple[float, ...]

    def at(self, value: float) -> float:
        """Get how far along the axis `value` lies, from 0 to 100. An endless interval stops at the ends."""
        low, high = self.ticks[0], self.ticks[-1]
        return round(100 * (min(max(value, low), high) - low) / (high - low), 2)


def scale(values: Iterable[float | None]) -> Scale:
    """Return an axis of about five steps that holds every finite value."""
    finite = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    if high - low < 1e-6:
        low, high = low - 0.1, high + 0.1
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= (high - low) * 0.999)
    steps = range(math.floor(low / step), math.ceil(high / step) + 1)
    return Scale(tuple(round(number * step, 12) for number in steps))


def templates(package: str, folder: str = "") -> Environment:
    """Return the templates in a package's folder, and the shared ones. Every value is escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, folder), PackageLoader(__name__, "")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["scale"] = scale
    return environment
