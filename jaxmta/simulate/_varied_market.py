"""National markets that break a media mix model's assumptions in the ways that real ones do."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.signal import lfilter

from jaxmta import keys
from jaxmta.errors import check_count
from jaxmta.simulate._market import LAGS, LEVEL, Market, column_names, hill, tabulate

_CONTROLS = 2


def varied_market(weeks: int = 156, *, key: keys.Key = 0) -> Market:
    """Simulate one of many unlike markets, with sales in `weeks` + 7 weeks.

    It has 4 to 6 channels, which cause 10 to 50% of sales. Each saturates along a Hill, logistic,
    Michaelis-Menten or power curve; a fifth peak after a delay; two in five are flighted; and half follow
    demand. Demand has a trend, seasons, holiday peaks and a drift, none of which is in the table. The noise is
    2 to 5% of sales, and autocorrelated.
    """
    check_count("weeks", weeks)
    random = keys.generator(key)
    rows, channels = weeks + LAGS - 1, int(random.integers(4, 7))
    demand = _demand(random, rows)
    share, overall_return = random.uniform(0.1, 0.5), random.lognormal(np.log(1.5), 0.4)
    spend = np.column_stack([_spend(random, demand) for _ in range(channels)]) * random.lognormal(0, 0.6, channels)
    spend = np.round(spend * share * LEVEL / overall_return / spend.sum(axis=1).mean(), 2)
    shocks = lfilter([0.7], [1, -0.7], random.normal(size=(rows, _CONTROLS)), axis=0)

    weights = np.column_stack([_carryover(random) for _ in range(channels)])
    curves = tuple(_curve(random, float(np.median(series[series > 0]))) for series in spend.T)
    table = tabulate(spend[:, None], shocks[:, None])
    unit = Market(table, *column_names(channels, _CONTROLS), weights, curves, np.ones(channels))
    parts = spend.sum(axis=0) * random.lognormal(0, 0.7, channels)
    beta = share * LEVEL * rows * parts / parts.sum() / unit.response(spend).sum(axis=0)

    memory = random.uniform(0, 0.4)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(0, random.uniform(0.02, 0.05), rows))
    base = (1 - share) * demand + shocks @ random.normal(0, 0.02, _CONTROLS) + noise
    sales = pl.Series("sales", LEVEL * base + unit.response(spend) @ beta)
    return dataclasses.replace(unit, table=table.insert_column(1, sales), beta=beta)


def _demand(random: np.random.Generator, rows: int) -> np.ndarray:
    """What would sell without media, relative to its mean."""
    years = np.arange(rows) * 7 / 365.25
    waves = sum(random.uniform(0, 0.12) / j * np.sin(2 * np.pi * (j * years + random.random())) for j in (1, 2, 3))
    drift = np.cumsum(random.normal(0, random.uniform(0.001, 0.01), rows))
    peaks = np.zeros(rows)
    for date in random.random(random.integers(0, 4)):
        weeks_away = ((years - date + 0.5) % 1 - 0.5) * 365.25 / 7
        peaks += random.uniform(0.08, 0.35) * np.exp(-np.square(weeks_away / random.uniform(0.6, 1.8)) / 2)
    level = np.exp(random.normal(0.02, 0.05) * years + waves + drift + peaks)
    return level / level.mean()


def _spend(random: np.random.Generator, demand: np.ndarray) -> np.ndarray:
    rows, memory = len(demand), random.uniform(0, 0.7)
    swings = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(0, random.uniform(0.2, 0.5), rows))
    spend = np.exp(swings) * demand ** (random.uniform(0.5, 2) * (random.random() < 0.5))
    if random.random() < 0.4:
        length = int(random.integers(2, 7))
        spend *= np.repeat(random.random(rows // length + 1) < random.uniform(0.35, 0.7), length)[:rows]
    return spend / spend.mean()


def _carryover(random: np.random.Generator) -> np.ndarray:
    lags = np.arange(LAGS)
    if random.random() < 0.2:
        return random.uniform(0.5, 0.85) ** np.square(lags - random.uniform(0.5, 2))
    return random.uniform(0.05, 0.75) ** lags


def _curve(random: np.random.Generator, usual: float) -> Callable[[np.ndarray], np.ndarray]:
    half = usual * random.lognormal(0, 0.5)
    curves = (
        functools.partial(hill, half=half, slope=random.uniform(1, 2.5)),
        functools.partial(_logistic, half=half),
        functools.partial(hill, half=half, slope=1.0),
        functools.partial(_power, usual=usual, exponent=random.uniform(0.4, 0.9)),
    )
    return curves[random.integers(len(curves))]


def _logistic(spend: np.ndarray, half: float) -> np.ndarray:
    return np.tanh(np.arctanh(0.5) * spend / half)


def _power(spend: np.ndarray, usual: float, exponent: float) -> np.ndarray:
    return (spend / usual) ** exponent
