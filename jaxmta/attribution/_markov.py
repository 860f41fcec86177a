"""Markov attribution (Anderl et al. 2016): credit by what is lost when a channel is removed."""

import dataclasses

import numpy as np
import polars as pl

from jaxmta.attribution import chain as chains
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.hashing import Lookup
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.errors import DataError, check_count
from jaxmta.records import record

MAX_CHANNELS = 5_000
MAX_STATES_BY_CHANNELS = 2_000_000_000


@record("attribution.MarkovModel")
@dataclasses.dataclass(frozen=True, eq=False)
class MarkovModel:
    """A chain's counts: each step's `flows` from `source` to `target`, and how journeys end in each state."""

    order: int
    states: Paths
    source: np.ndarray
    target: np.ndarray
    flows: np.ndarray
    conversions: np.ndarray
    nulls: np.ndarray

    def probability(self, paths: Paths) -> np.ndarray:
        """The conversion rate of journeys that ended in each path's last state, or of all if none did."""
        ended = self.conversions + self.nulls
        seen = np.flatnonzero(ended)
        overall = self.conversions.sum() / ended.sum()
        rates = Lookup.of(self.states.fingerprints()[seen], self.conversions[seen] / ended[seen], overall)
        return rates[paths.tails(self.order).fingerprints()]


@record("attribution.MarkovCredit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MarkovCredit(Credit):
    """Credit, with each channel's `removal_effect`: the share of the chain's conversions lost without it."""

    model: MarkovModel
    removal_effect: np.ndarray

    def transitions(self) -> pl.DataFrame:
        """`source`, `target`, `count` and `probability`, from `(start)` to `(conversion)` or `(null)`."""
        model, states = self.model, np.arange(len(self.model.states))
        ends = pl.Series(["(conversion)", "(null)"])
        labels = model.states.labels(self.channels).scatter(0, "(start)").append(ends)
        source = np.concatenate([model.source, states, states])
        target = np.concatenate([model.target, np.repeat([len(states), len(states) + 1], len(states))])
        count = np.concatenate([model.flows, model.conversions, model.nulls])
        steps = {"source": labels[source], "target": labels[target], "count": count}
        frame = pl.DataFrame(steps | {"probability": count / np.bincount(source, count)[source]})
        return frame[np.argsort(source, stable=True)].filter(pl.col("count") > 0)

    def _evidence(self) -> dict[str, np.ndarray]:
        return {"removal_effect": self.removal_effect}


def markov(journeys: Journeys, *, order: int = 1) -> MarkovCredit:
    """Share the conversions by each channel's removal effect, which is solved for, not simulated.

    A state is the last `order` touches. Value is shared by the removal effects on value, where a conversion
    is worth the mean of those from its state. Journeys that did not convert are used, but not needed.
    """
    require(journeys, "markov", channels=MAX_CHANNELS)
    check_count("order", order, most=1_000)
    taken = np.flatnonzero((journeys.paths.lengths > 0) & (journeys.weights.journeys > 0))
    paths, weights, channels = (
        journeys.paths.take(taken),
        journeys.weights.take(taken),
        len(journeys.channels),
    )
    chain = chains.build(paths, channels, order)
    if len(chain.newest) * channels > MAX_STATES_BY_CHANNELS:
        raise DataError(
            f"order={order} gives {len(chain.newest):,} states for {channels:,} channels, and their product "
            f"may be {MAX_STATES_BY_CHANNELS:,} at most. Lower the order, or group the rare channels."
        )
    flows = chain.flows(paths, weights.journeys)
    conversions, nulls, value = map(chain.endings, weights)
    payoffs = np.array([conversions, value])
    effects, warnings = _effects(chain, paths, channels, flows, payoffs)
    scale = effects.sum(axis=1, keepdims=True)
    totals = effects / np.where(scale > 0, scale, 1) * payoffs.sum(axis=1, keepdims=True)
    states = chain.windows(paths, order)
    model = MarkovModel(order, states, chain.source, chain.target, flows, conversions, nulls)
    return MarkovCredit(**credited("markov", journeys, totals, *warnings), model=model, removal_effect=effects[0])


def _effects(
    chain: chains.Chain, paths: Paths, channels: int, flows: np.ndarray, payoffs: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    channel = np.insert(paths.channel[chain.newest[1:]], 0, -1)
    if len(channel) - 1 == len(np.unique(channel[1:])):  # Each channel is one state, as at order 1.
        return chains.first_order_effects(chain, channel, channels, flows, payoffs).clip(0, 1), []
    effects, error = chains.higher_order_effects(chain, channel, channels, flows, payoffs)
    message = (
        f"the removal effects may be off by {error:.1g}, as some paths are very long. "
        "Look for robots among them, or lower the order."
    )
    return effects.clip(0, 1), [message] if error > 1e-7 else []
