"""Clicks whose conversions arrive late, drawn from the model of Chapelle (2014)."""

import dataclasses
import datetime
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np
import polars as pl

from jaxmta.errors import check_count, check_number
from jaxmta.keys import Key, generator

_START = datetime.datetime(2024, 1, 1)
_DAY = 86_400_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class SimulatedClicks:
    """A click log as it stood at `as_of`, and the truth about each of its rows.

    Attributes:
        table: `clicked`, `bought` (empty unless it happened by `as_of`), and the features.
        probability: the chance that the click ever converts.
        mean_delay: its expected delay if it does, in days.
        converts: whether it does convert in the end.
    """

    table: pl.DataFrame
    as_of: datetime.datetime
    probability: np.ndarray
    mean_delay: np.ndarray
    converts: np.ndarray


def clicks(
    size: int,
    *,
    days: float = 21,
    probability: float = 0.1,
    mean_delay: float = 4.0,
    categorical: Mapping[str, int] = MappingProxyType({"campaign": 20, "device": 3}),
    numeric: Sequence[str] = ("price",),
    spread: float = 1.0,
    key: Key = 0,
) -> SimulatedClicks:
    """Draw `size` clicks, evenly over `days`.

    Args:
        probability: the eventual conversion probability of a typical click.
        mean_delay: that click's mean delay, in days.
        categorical: each field's number of values; the k-th is 1/k as common as the first.
        numeric: log-normal fields, which act through their logarithms.
        spread: about the standard deviation of the logit over the clicks. The log rate's is half of it.
    """
    check_count("size", size)
    check_number("days", days, high=36_500, above=True)
    check_number("probability", probability, high=1, above=True)
    check_number("mean_delay", mean_delay, above=True)
    check_number("spread", spread)
    random = generator(key)
    columns, effects = _features(random, size, categorical, numeric)
    chance = probability / (probability + (1 - probability) * np.exp(-spread * effects[0]))
    means = mean_delay * np.exp(spread / 2 * effects[1])
    converts = random.random(size) < chance
    clicked = np.sort(random.uniform(0, days, size))
    bought = clicked + random.exponential(means)
    times = {
        "clicked": _stamps(clicked),
        "bought": _stamps(np.where(converts & (bought < days), bought, np.nan)),
    }
    as_of = _START + datetime.timedelta(days=days)
    return SimulatedClicks(pl.DataFrame(times | columns), as_of, chance, means, converts)


def _features(
    random: np.random.Generator, size: int, categorical: Mapping[str, int], numeric: Sequence[str]
) -> tuple[dict[str, pl.Series], np.ndarray]:
    """The columns, and their two summed effects, each with mean 0 and a variance near 1."""
    columns, effects = {}, np.zeros((2, size))
    for name, values in categorical.items():
        check_count(f"categorical[{name!r}]", values)
        shares = 1 / np.arange(1, values + 1)
        codes = random.choice(values, size, p=shares / shares.sum())
        weights = random.normal(size=(2, values))
        effects += (weights - np.average(weights, axis=1, weights=shares, keepdims=True))[:, codes]
        columns[name] = pl.Series([f"{name}_{value}" for value in range(values)]).gather(codes)
    for name in numeric:
        normal = random.normal(size=size)
        effects += random.choice([-1, 1], size=(2, 1)) * normal
        columns[name] = pl.Series(40 * np.exp(normal))
    return columns, effects / np.sqrt(max(len(columns), 1))


def _stamps(days: np.ndarray) -> pl.Series:
    return pl.Series(days * _DAY, nan_to_null=True).cast(pl.Int64).cast(pl.Duration("us")) + _START
