"""A market, national or of several geos, whose media effects are known."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

from jaxmta import keys
from jaxmta.errors import check_count, check_number

LAGS = 8
LEVEL = 1e6  # of a market's weekly sales
_NAMES = ("tv", "search", "social", "video", "radio", "print")


@dataclass(frozen=True, eq=False)
class Market:
    """Weekly spend, controls and sales, with the response behind them.

    `table` has the columns `week`, `sales`, the `channels` and the `controls`; with geos, also `geo` and
    `population`. Spend is [week, channel], or with geos [week, geo, channel].
    """

    table: pl.DataFrame
    channels: list[str]
    controls: list[str]
    weights: np.ndarray  # of carryover, [lag, channel]
    curves: tuple[Callable[[np.ndarray], np.ndarray], ...]  # each channel's saturation of its carried spend
    beta: np.ndarray  # [channel], or [geo, channel]

    @property
    def spend(self) -> np.ndarray:
        return self.table.select(self.channels).to_numpy().reshape(-1, *self.beta.shape)

    def response(self, spend: np.ndarray) -> np.ndarray:
        """The sales that each channel causes in each week, with no spend before the first."""
        parts = zip(self.curves, self.weights.T, np.moveaxis(spend, -1, 0), strict=True)
        return self.beta * np.stack([curve(lfilter(w / w.sum(), 1, x, axis=0)) for curve, w, x in parts], axis=-1)

    def incremental(self, spend: np.ndarray, kept: int | None = None) -> np.ndarray:
        """The sales caused by each channel's `spend` in the weeks that follow the first `kept` of the table."""
        tail = np.repeat(self.spend[-52:].mean(axis=0, keepdims=True), LAGS - 1, axis=0)
        arms = [self.response(np.concatenate([self.spend[:kept], arm, tail])) for arm in (spend, 0 * spend)]
        return (arms[0] - arms[1]).reshape(-1, len(self.channels)).sum(axis=0)

    @property
    def roas(self) -> dict[str, float]:
        """Each channel's true return on its spend from the eighth week on."""
        spend = self.spend[LAGS - 1 :]
        returns = self.incremental(spend, kept=LAGS - 1) / spend.reshape(-1, len(self.channels)).sum(axis=0)
        return dict(zip(self.channels, returns.tolist(), strict=True))


def market(
    weeks: int = 156, *, channels: int = 6, controls: int = 3, geos: int = 1, noise: float = 0.03, key: keys.Key = 0
) -> Market:
    """Simulate sales with a trend, seasons, controls, and media that carries over and saturates.

    The table opens with 7 more weeks of spend history, which have no sales. Every second channel is flighted.
    Media causes about 30% of sales, and `noise` is a share of mean sales. Geos differ in population, in sales
    per head and in each channel's effect, and share a shock each week.
    """
    check_count("weeks", weeks)
    check_count("channels", channels)
    check_count("controls", controls, least=0)
    check_count("geos", geos)
    check_number("noise", noise)
    random = keys.generator(key)
    rows = weeks + LAGS - 1
    year = 2 * np.pi * np.arange(rows)[:, None] * 7 / 365.25

    spend = random.lognormal(0, 0.45, (rows, geos, channels)) * random.uniform(0.5, 1.5, channels)
    flights = np.repeat(random.random((rows // 3 + 1, geos, channels)) < 0.6, 3, axis=0)[:rows]
    spend *= flights | (np.arange(channels) % 2 == 1)
    spend *= 0.15 * LEVEL / spend.sum(axis=-1).mean()
    shocks = lfilter([0.7], [1, -0.7], random.normal(size=(rows, geos, controls)), axis=0)
    retention, slope = random.uniform(0.1, 0.7, channels), random.uniform(0.9, 1.7, channels)
    half = random.uniform(0.7, 1.6, channels) * spend.sum(axis=(0, 1)) / (spend > 0).sum(axis=(0, 1))
    returns = 2 * random.lognormal(-0.1, 0.45, channels)
    base = 0.65 + 0.1 * np.linspace(0, 1, rows)[:, None] + 0.05 * np.sin(year + 1) + 0.025 * np.cos(2 * year)
    base = base + shocks @ random.normal(0, 0.025, controls) + random.normal(0, noise, (rows, geos))

    size, strength = np.ones(1), np.ones((1, channels))
    if geos > 1:
        size, strength = random.lognormal(0, 0.6, geos), random.lognormal(0, 0.25, (geos, channels))
        base += random.normal(0, 0.08, geos) + random.normal(0, noise / 3, (rows, 1))
    population = np.round(1e7 * size / size.sum())
    size = population / population.sum()
    spend = np.round(spend * size[:, None], 2)
    curves = tuple(functools.partial(hill, half=k * size, slope=s) for k, s in zip(half, slope, strict=True))
    table = tabulate(spend, shocks)
    unit = Market(table, *column_names(channels, controls), retention ** np.arange(LAGS)[:, None], curves, strength)
    beta = strength * size[:, None] * returns * spend.sum(axis=(0, 1)) / (size @ unit.response(spend).sum(axis=0))
    sales = LEVEL * size * base + np.sum(unit.response(spend) * beta / strength, axis=-1)
    table.insert_column(1, pl.Series("sales", sales.ravel()).scatter(range((LAGS - 1) * geos), None))
    if geos > 1:
        table.insert_column(1, pl.Series("geo", [f"geo_{place + 1}" for place in range(geos)] * rows))
        table.insert_column(2, pl.Series("population", np.tile(population, rows)))
    return Market(table, unit.channels, unit.controls, unit.weights, curves, beta if geos > 1 else beta[0])


def hill(spend: np.ndarray, half: np.ndarray | float, slope: float) -> np.ndarray:
    lifted = (spend / half) ** slope
    return lifted / (1 + lifted)


def column_names(channels: int, controls: int) -> tuple[list[str], list[str]]:
    names = [_NAMES[i] if i < len(_NAMES) else f"channel_{i + 1}" for i in range(channels)]
    return names, [f"control_{i + 1}" for i in range(controls)]


def tabulate(spend: np.ndarray, controls: np.ndarray) -> pl.DataFrame:
    """A row for each week and geo, from arrays of [week, geo, column]."""
    rows, geos, channels = spend.shape
    dates = np.datetime64("2022-01-03") + np.timedelta64(7, "D") * np.arange(rows)
    names = [name for part in column_names(channels, controls.shape[-1]) for name in part]
    values = np.concatenate([spend, controls], axis=-1).reshape(rows * geos, -1)
    return pl.DataFrame({"week": np.repeat(dates, geos)} | dict(zip(names, values.T, strict=True)))
