"""Numbers and names as they read in a sentence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jaxmta.rounding import digits

METHODS = {
    "first_touch": "First touch",
    "last_touch": "Last touch",
    "linear": "Linear",
    "position_based": "Position based",
    "time_decay": "Time decay",
    "markov": "Markov chain",
    "shapley": "Shapley",
    "shapley_count": "Shapley, by count",
    "probabilistic": "Probabilistic",
    "bagged_logistic": "Bagged logistic",
}
TASKS = {"ctr": "Click", "cvr": "Conversion, if clicked", "ctcvr": "Click and conversion"}

_LARGE = ((1e12, " trillion"), (1e9, " billion"), (1e6, " million"))


def about(value: float, significant: int = 3) -> str:
    """An estimate, rounded: 0.0312, 12,300 or 4.57 million. A number that rounding leaves alone gains no zeros."""
    rounded = float(f"{value:.{significant}g}")
    size, name = next(((size, name) for size, name in _LARGE if size <= abs(rounded) < math.inf), (1, ""))
    return (_trimmed if math.isclose(rounded, value) else digits)(rounded / size, significant) + name


def exact(value: float) -> str:
    """A known amount, to the last unit, or to three digits if it is small."""
    return _trimmed(value, 3)


class Range(NamedTuple):
    """An estimate and its 90% interval, with no more digits than the interval's width bears out."""

    mean: float
    low: float
    high: float

    @property
    def figure(self) -> str:
        return self._rounded(self.mean)

    @property
    def span(self) -> str:
        return f"{self._rounded(self.low)} to {self._rounded(self.high)}"

    def phrase(self, unit: str = "") -> str:
        """The figure, what it counts, and its interval."""
        return f"{self.figure}{unit and ' '}{unit} (90% range: {self.span})"

    def _rounded(self, value: float) -> str:
        width = self.high - self.low
        if not (0 < width < math.inf and 0 < abs(value) < math.inf):
            return about(value)
        return about(value, min(max(_place(value) - _place(width) + 2, 2), 7))


def percent(share: float, significant: int = 2) -> str:
    """A share, which reads as 100% only if it is whole."""
    text = _trimmed(100 * share, significant)
    return "over 99%" if text == "100" and share < 1 - 1e-9 else f"{text}%"


def change(new: float, old: float, decimals: int = 0) -> str:
    """How one amount differs from another, as a signed percentage."""
    if not old:
        return "new" if new else "0%"
    relative = (new - old) / abs(old)
    return f"{relative:+,.{decimals}%}" if round(100 * relative, decimals) else "0%"


def counted(count: float, noun: str) -> str:
    """1 click, or 2,500 clicks."""
    return f"{exact(count)} {noun}{'' if exact(count) == '1' else 's'}"


def duration(days: float) -> str:
    """A length of time, in the unit that suits it."""
    units = (("year", 365.25, 2), ("day", 1, 1), ("hour", 1 / 24, 1), ("minute", 1 / 1440, 1))
    unit, length = next(
        ((unit, length) for unit, length, least in units if days >= least * length), ("second", 1 / 86_400)
    )
    return counted(float(_trimmed(days / length, 2).replace(",", "")), unit)


def quoted(name: object) -> str:
    """A name of the user's, set off from our words."""
    return f"“{name}”"


def listed(items: Sequence[str], most: int = 5) -> str:
    """a, b and c; or the first few, and how many more."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def named(names: Sequence[object], most: int = 5) -> str:
    """A list of the user's names."""
    return listed([quoted(name) for name in names], most)


def sentence(message: str) -> str:
    """A warning, which starts in lower case, as a sentence. A name from the code keeps its case."""
    return message if "_" in message.partition(" ")[0] else message[:1].upper() + message[1:]


def _place(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _trimmed(value: float, significant: int) -> str:
    text = digits(value, significant)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
