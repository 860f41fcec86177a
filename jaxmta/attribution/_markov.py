"""Markov attribution (Anderl et al. 2016): credit by what is lost when a channel is removed."""

import dataclasses
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from jaxmta.attribution import chain as chains
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.effects import solver
from jaxmta.attribution.hashing import Index
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.orders import markov_orders
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.pooling import pooled
from jaxmta.attribution.resampling import Resamples, Resampling
from jaxmta.attribution.splitting import AmongChannels, ChannelScores
from jaxmta.errors import DataError, check_choice, check_count
from jaxmta.keys import Key
from jaxmta.processes import Mesh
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
        rates = np.full(len(paths), self.conversions.sum() / ended.sum())
        found, rows = Index.of(self.states.fingerprints()[seen]).find(paths.tails(self.order).fingerprints())
        rates[found] = (self.conversions[seen] / ended[seen])[rows]
        return rates


@record("attribution.MarkovCredit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MarkovCredit(Credit):
    """Credit, with the chain behind it.

    Attributes:
        removal_effect: the share of the chain's conversions that is lost without each channel.
        value_removal_effect: the same for value, or None if the journeys had none.
    """

    sums_over_journeys: ClassVar[bool] = False
    predicts_from_order: ClassVar[bool] = True

    model: MarkovModel
    removal_effect: np.ndarray
    value_removal_effect: np.ndarray | None

    @property
    def order(self) -> int:
        return self.model.order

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
        on_value = {} if self.value_removal_effect is None else {"value_removal_effect": self.value_removal_effect}
        return {"removal_effect": self.removal_effect} | on_value


def markov(
    journeys: Journeys, *, order: int | Literal["auto"] = 1, resamples: int = 0, key: Key = 0, mesh: Mesh = None
) -> MarkovCredit:
    """Share the conversions by each channel's removal effect, which is solved for, not simulated.

    Value is shared by the removal effects on value, where a conversion is worth the mean of those from its state.

    Args:
        journeys: from `read_events` or `read_paths`. Those that did not convert are used, but not needed.
        order: how many of the last touches make a state, or `"auto"` for the one that `markov_orders` chooses.
        resamples: how many resamples give the table's 90% intervals; 200 is usual.
        key: seeds them.
        mesh: pools the journeys of its processes, which share the resamples.
    """
    journeys = pooled(journeys, mesh)
    require(journeys, "markov", channels=MAX_CHANNELS, order=True)
    resampling = Resampling(resamples, key, mesh)
    order, channels = _order(journeys, order), len(journeys.channels)
    taken = np.flatnonzero((journeys.paths.lengths > 0) & (journeys.weights.journeys > 0))
    chain, weights = chains.build(journeys.paths.take(taken), channels, order), journeys.weights.take(taken)
    if chain.states * channels > MAX_STATES_BY_CHANNELS:
        raise DataError(
            f"order={order} gives {chain.states:,} states for {channels:,} channels, and their product "
            f"may be {MAX_STATES_BY_CHANNELS:,} at most. Lower the order, or group the rare channels."
        )
    flows, ends = chain.steps.totals(weights.journeys, len(chain.source)), weights.merge(chain.final, chain.states)
    payoffs, removal = np.array([ends.conversions, ends.value]), solver(chain, channels)
    effects, error = removal.effects(flows, payoffs)
    effects = effects.clip(0, 1)

    def refit(by_path: Resamples) -> np.ndarray:
        by_path = by_path.take(taken)
        paid = [weight.merge(chain.final, chain.states) for weight in (by_path.conversions, by_path.value)]
        moved = removal.resampled(by_path.journeys @ chain.steps.matrix(len(flows)), paid)
        return _in_proportion(moved.clip(0, 1), np.array([each.total() for each in paid]))

    totals = _in_proportion(effects, payoffs.sum(axis=1, keepdims=True))
    return MarkovCredit(
        **credited("markov", journeys, totals, resampling.run(journeys, refit), *_doubts(error)),
        splitter=AmongChannels(journeys.channels, ChannelScores(effects[0])),
        model=MarkovModel(order, chain.windows, chain.source, chain.target, flows, ends.conversions, ends.nulls),
        removal_effect=effects[0],
        value_removal_effect=effects[1] if journeys.has_value else None,
    )


def _order(journeys: Journeys, order: int | str) -> int:
    if isinstance(order, str):
        check_choice("order", order, ("auto",))
        return markov_orders(journeys).filter("chosen")["order"].item()
    check_count("order", order, most=1_000)
    return order


def _in_proportion(effects: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The totals, shared along the effects' second axis."""
    scale = effects.sum(axis=1, keepdims=True)
    return effects / np.where(scale > 0, scale, 1) * totals


def _doubts(error: float) -> list[str]:
    message = (
        f"the removal effects may be off by {error:.1g}, as some paths are very long. "
        "Look for robots among them, or lower the order."
    )
    return [message] if error > 1e-7 else []
