"""The one way that conversions are handed out: each is split by the scores of its touches or channels."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from jaxmta.attribution.journeys import Journeys, places
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.resampling import Resamples
from jaxmta.attribution.rows import Weights
from jaxmta.errors import warn
from jaxmta.numbering import CACHED_CELLS, number
from jaxmta.records import record

Scores = Callable[[Paths, slice], np.ndarray]
"""The score of each entry of some lists, whose entries are this run of all the entries."""


class Touches(NamedTuple):
    """Paths, the names that they index, and any ages in microseconds."""

    paths: Paths
    channels: tuple[str, ...]
    age: np.ndarray | None = None

    def known_to(self, channels: tuple[str, ...]) -> tuple[Paths, np.ndarray]:
        """The paths as indices into a model's channels, without the touches that those lack; and which are left."""
        place = places(self.channels, channels)
        if unseen := [name for name, index in zip(self.channels, place, strict=True) if index < 0]:
            warn(
                f"the model has not seen {len(unseen)} of these channels ({', '.join(map(repr, unseen[:5]))}), "
                "and ignores their touches. Check their spelling, or fit on journeys that hold them."
            )
        channel = place[self.paths.channel]
        return Paths(channel, self.paths.lengths).keep(channel >= 0), channel >= 0


class Splitter(Protocol):
    """How a method shares one conversion."""

    def check(self, journeys: Journeys) -> None:
        """Refuse journeys that lack what it needs."""

    def shares(self, touches: Touches) -> np.ndarray:
        """Each touch's share of its path."""


class Scorer(Protocol):
    def scores(self, sets: Paths) -> np.ndarray:
        """Each member's claim on a conversion of its set."""


@record("attribution.ChannelScores")
class ChannelScores(NamedTuple):
    """A score for each channel, whatever its company."""

    values: np.ndarray

    def scores(self, sets: Paths) -> np.ndarray:
        return self.values[sets.channel]


@record("attribution.AmongChannels")
@dataclasses.dataclass(frozen=True, eq=False)
class AmongChannels:
    """Splits among a path's distinct channels, and evenly among a channel's touches. With `repeats`, each is scored."""

    channels: tuple[str, ...]
    scorer: Scorer
    repeats: bool = False

    def check(self, journeys: Journeys) -> None:
        """Any journeys will do."""

    def shares(self, touches: Touches) -> np.ndarray:
        paths, known = touches.known_to(self.channels)
        shares = np.zeros(len(known))
        shares[known] = split(paths, self.scorer.scores(paths)) if self.repeats else self._by_set(paths)
        return split(touches.paths, shares)

    def _by_set(self, paths: Paths) -> np.ndarray:
        sets, place = paths.members().distinct()
        shares = split(sets, sets.each(self.scorer.scores, "Credit"))
        _, member = number(paths.owners * len(self.channels) + paths.channel)
        return (shares[sets.entries(place)] / np.bincount(member))[member]


def split(lists: Paths, scores: np.ndarray) -> np.ndarray:
    """Each entry's share of its list: by the scores' positive parts, or evenly if none is positive."""
    scores = np.maximum(scores, 0.0)
    totals = lists.reduce(scores)
    if not totals.all():
        scores += lists.spread(totals == 0)
        totals = lists.reduce(scores)
    scores /= lists.spread(totals)
    return scores


def hand_out(lists: Paths, scores: Scores, weights: Weights, channels: int) -> np.ndarray:
    """Conversions and value by channel, and by resample if the weights and scores have that axis."""

    def of(part: Paths, own: slice) -> np.ndarray:
        shares, earned = split(part, scores(part, lists.span(own))), (weights.conversions[own], weights.value[own])
        return np.array([part.by_channel(shares * part.spread(weight), channels) for weight in earned])

    width = max(weights.conversions[:1].size, 1)
    return np.sum(lists.in_parts(of, "Credit", max(min(CACHED_CELLS, 2**21 // width), 4 * channels)), axis=0)


def hand_out_fixed(lists: Paths, shares: np.ndarray, resamples: Resamples, channels: int) -> np.ndarray:
    """`hand_out` in every resample, for shares that do not depend on the weights."""
    matrix = lists.matrix(channels, shares)
    return np.array([(weight @ matrix).amounts() for weight in (resamples.conversions, resamples.value)])


class Sets:
    """Journeys by their set of channels, for the methods to which order means nothing.

    Attributes:
        all: the distinct sets, with each channel once unless `repeats`.
        weights: theirs.
        converts: which of them have conversions.
        converting: those sets.
    """

    def __init__(self, journeys: Journeys, repeats: bool = False) -> None:
        self.channels = len(journeys.channels)
        self.all, self._place = journeys.paths.members(repeats).distinct()
        self.weights = journeys.weights.merge(self._place, len(self.all))
        self.converts = np.flatnonzero(self.weights.conversions)
        self.converting = self.all.take(self.converts)

    def merge(self, by_path: Resamples) -> Resamples:
        """Resamples by set."""
        return by_path.merge(self._place, len(self.all))

    def hand_out(self, scores: np.ndarray) -> np.ndarray:
        """Conversions and value by channel, given a score for each entry of the converting sets."""
        weights = self.weights.take(self.converts)
        return hand_out(self.converting, lambda _, entries: scores[entries], weights, self.channels)
