"""From a numeric field to a well-scaled number, and to a quantile bin."""

import dataclasses

import numpy as np

from jaxmta.records import record

_SKEWED = 1.0
_FENCE = 2.0  # in widths of the middle 90% of the values


@record("features.Scale")
@dataclasses.dataclass(frozen=True)
class Scale:
    """Clip to the range seen, take `log(x + shift)` if the field is skewed, pull in outliers, standardise."""

    least: float = 0.0
    shift: float | None = None
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def learn(cls, column: np.ndarray) -> "Scale":
        values = column[~np.isnan(column)]
        if not len(values) or values.min() == values.max():
            return cls()
        least, shift = float(values.min()), _log_shift(values)
        values = values if shift is None else np.log(values + shift)
        low, high = _fences(values)
        unit = _unit(values, low, high)
        return cls(least, shift, low, high, float(unit.mean()), float(unit.std()))

    def numbers(self, column: np.ndarray) -> np.ndarray:
        """Mean 0 and standard deviation 1 on the values it learnt from; 0 for an empty cell."""
        if self.low == self.high:
            return np.zeros(len(column), np.float32)
        values = column if self.shift is None else np.log(np.maximum(column, self.least) + self.shift)
        standard = (_unit(values, self.low, self.high) - self.mean) / self.deviation
        return np.nan_to_num(standard.astype(np.float32), copy=False)


@record("features.Bins")
@dataclasses.dataclass(frozen=True, eq=False)
class Bins:
    """Bins of about equal counts, none of them unused. `empty` is the bin of an empty cell."""

    edges: np.ndarray
    empty: int
    counts: np.ndarray

    @classmethod
    def learn(cls, column: np.ndarray, bins: int) -> "Bins":
        """Empty cells get a bin of their own if there are any here, and otherwise the median's."""
        values = np.sort(column[~np.isnan(column)])
        if not len(values):
            return cls(values, 0, np.array([len(column)]))
        # A bin starts after each quantile's ties, so that a mass at 0 does not swallow the values above it.
        ends = np.unique(np.searchsorted(values, values[np.arange(1, bins) * len(values) // bins], "right"))
        last = np.searchsorted(values, values[-1])
        ends = np.unique(np.where(ends == len(values), last, ends))
        ends = ends[ends > 0]
        counts = np.diff(ends, prepend=0, append=len(values))
        if len(values) < len(column):
            return cls(values[ends], len(counts), np.append(counts, len(column) - len(values)))
        return cls(values[ends], int(np.searchsorted(ends, len(values) // 2, "right")), counts)

    def out_of(self, rows: int) -> "Bins":
        """These bins of a sample, with the counts that it implies for all the rows."""
        return dataclasses.replace(self, counts=self.counts * rows // max(self.counts.sum(), 1))

    def rows(self, column: np.ndarray, offset: int = 0) -> np.ndarray:
        """The bin of each value, counted from `offset`."""
        bins = np.where(np.isnan(column), self.empty, np.searchsorted(self.edges, column, "right"))
        return (bins + offset).astype(np.int32)


def _unit(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """The values between 0 and 1, where no power of them overflows."""
    return (np.clip(values, low, high) / 2 - low / 2) / (high / 2 - low / 2)


def _skewness(values: np.ndarray) -> float:
    if values.min() == values.max():
        return np.inf
    unit = _unit(values, values.min(), values.max())
    centred = unit - unit.mean()
    return float(np.mean(centred * centred * centred) / centred.std() ** 3)


def _log_shift(values: np.ndarray) -> float | None:
    """What to add before taking logarithms, or None where they would not halve a long right tail's skew."""
    skewness = _skewness(values)
    if values.min() < 0 or skewness < _SKEWED:
        return None
    shift = 0.0 if values.min() > 0 else float(values[values > 0].min())
    return shift if abs(_skewness(np.log(values + shift))) < skewness / 2 else None


def _fences(values: np.ndarray) -> tuple[float, float]:
    least, low, high, most = map(float, np.quantile(values, [0, 0.05, 0.95, 1], method="nearest"))
    if low == high:
        return least, most
    return max(least, low - _FENCE * (high - low)), min(most, high + _FENCE * (high - low))
