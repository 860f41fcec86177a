"""Clicks whose conversions arrive late, from the model of Chapelle (2014) or with less tidy delays."""

import dataclasses
import datetime
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np
import polars as pl

from jaxmta.errors import check_choice, check_count, check_number
from jaxmta.keys import Key, generator

_START = datetime.datetime(2024, 1, 1)
_DAY = 86_400_000_000
_SPIKE = (1.5, 4.5)  # a beta distribution over the first hour, with a mean of 15 minutes
_TAILS = {  # each has a mean of 1
    "exponential": lambda random, size: random.exponential(size=size),
    "weibull": lambda random, size: random.weibull(0.7, size) / math.gamma(1 + 1 / 0.7),
    "lognormal": lambda random, size: random.lognormal(-0.5, 1, size),
}


@dataclasses.dataclass(frozen=True, eq=False)
class SimulatedClicks:
    """A click log as it stood at `as_of`, and the truth about each of its rows.

    Attributes:
        table: `clicked`, `bought` (empty unless it happened by `as_of`), and the features.
        probability: the chance that the click ever converts.
        mean_delay: its expected delay if it does, in days.
        converts: whether it does convert in the end.
        delay: the days that it takes if it does.
    """

    table: pl.DataFrame
    as_of: datetime.datetime
    probability: np.ndarray
    mean_delay: np.ndarray
    converts: np.ndarray
    delay: np.ndarray


def clicks(
    size: int,
    *,
    days: float = 21,
    probability: float = 0.1,
    mean_delay: float = 4.0,
    spike: float = 0.0,
    tail: str = "exponential",
    categorical: Mapping[str, int] = MappingProxyType({"campaign": 20, "device": 3}),
    numeric: Sequence[str] = ("price",),
    spread: float = 1.0,
    day_spread: float = 0.0,
    key: Key = 0,
) -> SimulatedClicks:
    """Draw `size` clicks, evenly over `days`.

    Args:
        probability: the eventual conversion probability of a typical click.
        mean_delay: that click's mean delay, in days, leaving out the spike.
        spike: the share of that click's conversions that come within the hour. It has effects of its own.
        tail: how the other delays are spread: `"exponential"`, or one with a longer tail, `"weibull"` (of shape
            0.7) or `"lognormal"` (whose log has a deviation of 1).
        categorical: each field's number of values; the k-th is 1/k as common as the first.
        numeric: log-normal fields, which act through their logarithms.
        spread: about the standard deviation of the logit over the clicks. The log rate's is half of it,
            and so is that of the spike's logit.
        day_spread: the standard deviation of a shift of the logit that all of a day's clicks share.
    """
    check_count("size", size)
    check_number("days", days, high=36_500, above=True)
    check_number("probability", probability, high=1, above=True)
    check_number("mean_delay", mean_delay, above=True)
    check_number("spread", spread)
    check_number("day_spread", day_spread)
    check_number("spike", spike, high=1)
    check_choice("tail", tail, _TAILS)
    random = generator(key)
    columns, effects = _features(random, size, categorical, numeric)
    lots, clicked = random.random(size), np.sort(random.uniform(0, days, size))
    levels = day_spread * random.spawn(1)[0].normal(size=math.floor(days) + 1)
    chance = _shifted(probability, spread * effects[0] + levels[clicked.astype(int)])
    means = mean_delay * np.exp(spread / 2 * effects[1])
    converts = lots < chance
    delay = means * _TAILS[tail](random, size)
    quick = _shifted(spike, spread / 2 * effects[2])
    delay = np.where(random.random(size) < quick, random.beta(*_SPIKE, size) / 24, delay)
    means = (1 - quick) * means + quick * _SPIKE[0] / sum(_SPIKE) / 24
    bought = clicked + delay
    times = {
        "clicked": _stamps(clicked),
        "bought": _stamps(np.where(converts & (bought < days), bought, np.nan)),
    }
    as_of = _START + datetime.timedelta(days=days)
    return SimulatedClicks(pl.DataFrame(times | columns), as_of, chance, means, converts, delay)


def _shifted(probability: float, logit: np.ndarray) -> np.ndarray:
    return probability / (probability + (1 - probability) * np.exp(-logit))


def _features(
    random: np.random.Generator, size: int, categorical: Mapping[str, int], numeric: Sequence[str]
) -> tuple[dict[str, pl.Series], np.ndarray]:
    """The columns, and their three summed effects, each with mean 0 and a variance near 1."""
    columns, effects, aside = {}, np.zeros((3, size)), random.spawn(1)[0]
    for name, values in categorical.items():
        check_count(f"categorical[{name!r}]", values)
        shares = 1 / np.arange(1, values + 1)
        codes = random.choice(values, size, p=shares / shares.sum())
        weights = np.vstack([random.normal(size=(2, values)), aside.normal(size=values)])
        effects += (weights - np.average(weights, axis=1, weights=shares, keepdims=True))[:, codes]
        columns[name] = pl.Series([f"{name}_{value}" for value in range(values)]).gather(codes)
    for name in numeric:
        normal = random.normal(size=size)
        effects += np.append(random.choice([-1, 1], size=2), aside.choice([-1, 1]))[:, None] * normal
        columns[name] = pl.Series(40 * np.exp(normal))
    return columns, effects / np.sqrt(max(len(columns), 1))


def _stamps(days: np.ndarray) -> pl.Series:
    return pl.Series(days * _DAY, nan_to_null=True).cast(pl.Int64).cast(pl.Duration("us")) + _START
