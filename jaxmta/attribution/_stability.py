"""How much a method's answer moves between samples, and how well it classifies (Shao & Li 2011)."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from jaxmta import progress
from jaxmta.attribution.credit import Credit
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.rows import Weights
from jaxmta.errors import DataError, FitWarning, check_count, warn
from jaxmta.keys import Key, generator
from jaxmta.records import record

NULLS_PER_CONVERTER = 4


@record("attribution.Stability")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """A method's results on repeated samples.

    Attributes:
        v_metric: the mean over channels of the coefficient's standard deviation; None without coefficients.
        a_metric: the mean share of test journeys misclassified; None for a method that cannot predict.
        share_spread: the mean over channels of the standard deviation of their share of the credit.
        converters: the converting journeys in each sample.
        nulls: the other journeys in each sample.
        channels: the channels' names, sorted.
        shares: repeats by channels.
        coefficients: repeats by channels, or None.
        warnings: why this result should not be trusted, if there is a reason.
    """

    v_metric: float | None
    a_metric: float | None
    share_spread: float
    converters: int
    nulls: int
    channels: tuple[str, ...]
    shares: np.ndarray
    coefficients: np.ndarray | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        metrics = {"V-metric": self.v_metric, "A-metric": self.a_metric, "share spread": self.share_spread}
        known = ", ".join(f"{name} {value:.3g}" for name, value in metrics.items() if value is not None)
        return "\n".join([f"Stability over {len(self.shares):,} samples: {known}", str(self.table()), *self.warnings])

    def table(self) -> pl.DataFrame:
        """By `channel`, the mean `share` and its `share_sd`, and the same for any `coefficient`."""
        frame = pl.DataFrame({"channel": self.channels})
        for name, values in (("share", self.shares), ("coefficient", self.coefficients)):
            if values is not None:
                frame = frame.with_columns(**{name: values.mean(axis=0), f"{name}_sd": values.std(axis=0, ddof=1)})
        return frame.sort("share", descending=True, maintain_order=True)


def stability(
    method: Callable[..., Credit], journeys: Journeys, *, repeats: int = 100, size: int = 50_000, key: Key = 0
) -> Stability:
    """Fit a method on `repeats` training samples, and test each fit on as many other journeys.

    Args:
        method: any method of this package. Give it options with `functools.partial`.
        journeys: from `read_events` or `read_paths`. Those with no touch are not sampled.
        repeats: how many pairs of samples to draw.
        size: the journeys in a sample, one converter to four others, but at most half of those there are.
        key: seeds the samples, and the method if it takes a key.
    """
    require(journeys, "stability")
    if not callable(method):
        raise DataError(f"method={method!r} must be a function, such as attribution.bagged_logistic.")
    check_count("repeats", repeats, least=2, most=100_000)
    check_count("size", size, least=1 + NULLS_PER_CONVERTER)
    sampler, seeded = _Sampler(journeys, size, generator(key)), "key" in inspect.signature(method).parameters
    shares, coefficients, errors = [], [], []
    doubts: list[str] = []
    with progress.bar("Stability", repeats, "fit") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        for _ in range(repeats):
            (train, test), seed = sampler.pair(), int(sampler.rng.integers(2**32))
            credit = method(train, key=seed) if seeded else method(train)
            shares.append(credit.conversions / credit.conversions.sum())
            coefficients += [credit.coefficient] if hasattr(credit, "coefficient") else []
            if credit.model is not None and sampler.nulls:
                errors.append(_error_rate(credit.model.probability(test.paths), test.weights))
            doubts += credit.warnings[:1]
            bar.update()
    messages = (f"{len(doubts)} of {repeats} fits gave a warning. The first: {doubts[0]}",) if doubts else ()
    warn(*messages)
    return Stability(
        v_metric=_spread(coefficients) if coefficients else None,
        a_metric=float(np.mean(errors)) if errors else None,
        share_spread=_spread(shares),
        converters=sampler.converters,
        nulls=sampler.nulls,
        channels=journeys.channels,
        shares=np.array(shares),
        coefficients=np.array(coefficients) if coefficients else None,
        warnings=messages,
    )


def _spread(repeats: list[np.ndarray]) -> float:
    return float(np.std(repeats, axis=0, ddof=1).mean())


def _error_rate(probability: np.ndarray, weights: Weights) -> float:
    return np.where(probability > 0.5, weights.nulls, weights.conversions).sum() / weights.journeys.sum()


class _Sampler:
    """Draws journeys without replacement. Rows are taken by path, so their own order does not matter."""

    def __init__(self, journeys: Journeys, size: int, rng: np.random.Generator) -> None:
        self.journeys, self.rng = journeys, rng
        touched = np.flatnonzero(journeys.paths.lengths[journeys.row_path])
        self.rows = touched[np.argsort(journeys.row_path[touched], stable=True)]
        self.conversions_so_far, self.nulls_so_far, _ = map(np.cumsum, journeys.row_weights.take(self.rows))
        if not len(touched) or self.conversions_so_far[-1] < 2:
            raise DataError("stability needs two or more converting journeys with a touch. Add data.")
        self.converters = min(size // (1 + NULLS_PER_CONVERTER), int(self.conversions_so_far[-1]) // 2)
        self.nulls = min(NULLS_PER_CONVERTER * self.converters, int(self.nulls_so_far[-1]) // 2)

    def pair(self) -> Iterator[Journeys]:
        """A training sample and a test sample."""
        converters = self._draw(self.conversions_so_far, self.converters)
        return map(self._sample, converters, self._draw(self.nulls_so_far, self.nulls))

    def _draw(self, so_far: np.ndarray, size: int) -> np.ndarray:
        drawn = self.rng.choice(int(so_far[-1]), (2, size), replace=False)
        return self.rows[np.searchsorted(so_far, np.sort(drawn) + 0.5)]

    def _sample(self, converters: np.ndarray, nulls: np.ndarray) -> Journeys:
        rows, place = np.unique(np.concatenate([converters, nulls]), return_inverse=True)
        converted = np.arange(len(place)) < len(converters)
        weights = self.journeys.row_weights
        value = np.append(weights.value[converters] / weights.conversions[converters], np.zeros(len(nulls)))
        return self.journeys.select(rows, Weights(converted, ~converted, value).merge(place, len(rows)))
