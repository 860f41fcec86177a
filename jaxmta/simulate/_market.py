"""A national market whose media effects are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

from jaxmta import keys
from jaxmta.errors import check_count, check_number

_NAMES = ("tv", "search", "social", "video", "radio", "print")
_LAGS = 8


@dataclass(frozen=True, eq=False)
class Market:
    """Weekly spend, controls and sales, with the response behind them.

    `table` has the columns `week`, `sales`, the `channels` and the `controls`. Its first 7 rows are spend
    history, with no sales.
    """

    table: pl.DataFrame
    channels: list[str]
    controls: list[str]
    retention: np.ndarray
    half: np.ndarray  # in money
    slope: np.ndarray
    beta: np.ndarray

    def response(self, spend: np.ndarray) -> np.ndarray:
        """The sales that each channel causes in each week, with no spend before the first."""
        weights = self.retention ** np.arange(_LAGS)[:, None]
        carried = np.column_stack([lfilter(w / w.sum(), 1, x) for w, x in zip(weights.T, spend.T, strict=True)])
        lifted = (carried / self.half) ** self.slope
        return self.beta * lifted / (1 + lifted)

    def incremental(self, spend: np.ndarray, kept: int | None = None) -> np.ndarray:
        """The sales caused by each channel's `spend` in the weeks that follow the first `kept` of the table."""
        history = self.table.select(self.channels).to_numpy()
        tail = np.tile(history[-52:].mean(axis=0), (_LAGS - 1, 1))
        arms = [self.response(np.vstack([history[:kept], arm, tail])) for arm in (spend, 0 * spend)]
        return (arms[0] - arms[1]).sum(axis=0)

    @property
    def roas(self) -> dict[str, float]:
        """Each channel's true return on its spend in the weeks that have sales."""
        spend = self.table.select(self.channels).to_numpy()[_LAGS - 1 :]
        returns = self.incremental(spend, kept=_LAGS - 1) / spend.sum(axis=0)
        return dict(zip(self.channels, returns.tolist(), strict=True))


def market(weeks: int = 156, *, channels: int = 6, controls: int = 3, noise: float = 0.03, key: keys.Key = 0) -> Market:
    """Simulate sales with a trend, seasons, controls, and media that carries over and saturates.

    Every second channel is flighted. Media causes about 30% of sales, and `noise` is a share of mean sales.
    """
    check_count("weeks", weeks)
    check_count("channels", channels)
    check_count("controls", controls, least=0)
    check_number("noise", noise)
    random = keys.generator(key)
    rows, level = weeks + _LAGS - 1, 1e6
    year = 2 * np.pi * np.arange(rows) * 7 / 365.25

    spend = random.lognormal(0, 0.45, (rows, channels)) * random.uniform(0.5, 1.5, channels)
    flights = np.repeat(random.random((rows // 3 + 1, channels)) < 0.6, 3, axis=0)[:rows]
    spend *= flights | (np.arange(channels) % 2 == 1)
    spend = np.round(spend * 0.15 * level / spend.sum(axis=1).mean(), 2)
    shocks = lfilter([0.7], [1, -0.7], random.normal(size=(rows, controls)), axis=0)

    names = [_NAMES[i] if i < len(_NAMES) else f"channel_{i + 1}" for i in range(channels)]
    control_names = [f"control_{i + 1}" for i in range(controls)]
    dates = np.datetime64("2022-01-03") + np.timedelta64(7, "D") * np.arange(rows)
    table = pl.DataFrame({"week": dates} | dict(zip(names + control_names, [*spend.T, *shocks.T], strict=True)))
    retention, slope = random.uniform(0.1, 0.7, channels), random.uniform(0.9, 1.7, channels)
    half = random.uniform(0.7, 1.6, channels) * spend.sum(axis=0) / (spend > 0).sum(axis=0)
    unit = Market(table, names, control_names, retention, half, slope, np.ones(channels)).response(spend)
    beta = 2 * random.lognormal(-0.1, 0.45, channels) * spend.sum(axis=0) / unit.sum(axis=0)

    base = 0.65 + 0.1 * np.linspace(0, 1, rows) + 0.05 * np.sin(year + 1) + 0.025 * np.cos(2 * year)
    base += shocks @ random.normal(0, 0.025, controls) + random.normal(0, noise, rows)
    sales = pl.Series("sales", level * base + unit @ beta).scatter(range(_LAGS - 1), None)
    return Market(table.insert_column(1, sales), names, control_names, retention, half, slope, beta)
