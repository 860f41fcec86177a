"""The incremental KPI of any spend in a plan's periods, for each draw."""

import copy

import chex
import numpy as np

from jaxmta.budget import risk
from jaxmta.budget.brief import Brief
from jaxmta.budget.objective import Market, outcome
from jaxmta.mmm import posterior, timeline


class Scorer:
    """Holds what does not depend on the spend."""

    def __init__(self, brief: Brief) -> None:
        fit = brief.fit
        self.brief, self.shape, self.draws = brief, fit.shape, fit.shape.select(fit.parameters)
        self.market = market(brief)
        self.nothing = posterior.each(outcome, self.shape, self.draws, self.market, 0 * brief.booked)

    def __call__(self, spend: chex.Array) -> np.ndarray:
        """[draw, (KPI, revenue), geo, paid], for spend of [period, geo, paid]."""
        return posterior.each(outcome, self.shape, self.draws, self.market, spend) - self.nothing

    def at(self, schedule: np.ndarray) -> np.ndarray:
        """The same, for a schedule of [period, line]."""
        return self(self.brief.layout.spend(schedule))

    def of(self, brief: Brief, some: np.ndarray) -> "Scorer":
        """A scorer of only some draws, for a brief with the same periods and prices."""
        fewer = copy.copy(self)
        fewer.brief, fewer.nothing = brief, self.nothing[some]
        fewer.draws = {name: values[some] for name, values in self.draws.items()}
        return fewer

    def by_line(self, schedule: np.ndarray) -> np.ndarray:
        """[draw, line]: the gain that the plan is for, from a schedule of [period, line]."""
        return self.brief.lines.sums(self.at(schedule)[:, int(self.brief.in_revenue)])

    def value(self, gains: np.ndarray) -> float:
        """What the plan makes greatest, from this scorer's result."""
        return risk.worst_mean(gains[:, int(self.brief.in_revenue)].sum(axis=(1, 2)), self.brief.worst_share)

    def spaced(self, most: int) -> np.ndarray:
        """The places of up to `most` draws, evenly spaced."""
        return np.linspace(0, len(self.nothing) - 1, min(len(self.nothing), most)).astype(int)


def market(brief: Brief) -> Market:
    """The planned periods at their prices. After them, every channel goes on at its usual level."""
    fit, periods = brief.fit, len(brief.timing)
    data, tail = fit.data, fit.frame.lags - 1
    media, frequency, worth = timeline.window(fit, len(data), len(data) + periods + tail)
    media[tail : tail + periods, :, : data.paid] = 0
    bought = 1 / (brief.prices[:, None] * timeline.prices(data) * fit.frame.media_scale[:, : data.paid])
    return Market(media, bought, frequency, worth)


def peaks(brief: Brief) -> np.ndarray:
    """[period, geo, paid]: the spend that would buy as much media as any period of the data had."""
    data = brief.fit.data
    return data.media[..., : data.paid].max(axis=0) * timeline.prices(data) * brief.prices[:, None]
