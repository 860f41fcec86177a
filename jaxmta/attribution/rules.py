"""Rules: credit by a touch's place or age in its journey. They learn nothing from the data.

Like every method, each takes `resamples`, which adds 90% intervals to the table, the `key` that seeds them, and a
`mesh`, whose processes pool their journeys and share the resamples.
"""

import dataclasses
import datetime
from collections.abc import Sequence

import numpy as np

from jaxmta import tables
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.journeys import Journeys, check_journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.pooling import pooled
from jaxmta.attribution.resampling import Resamples, Resampling
from jaxmta.attribution.splitting import Touches, hand_out, hand_out_fixed, split
from jaxmta.errors import check_choice
from jaxmta.keys import Key
from jaxmta.processes import Mesh
from jaxmta.records import record


def first_touch(journeys: Journeys, *, resamples: int = 0, key: Key = 0, mesh: Mesh = None) -> Credit:
    """Give each conversion to its first touch."""
    return _by_rule(Rule("first_touch"), journeys, Resampling(resamples, key, mesh))


def last_touch(
    journeys: Journeys, *, skip: str | Sequence[str] = (), resamples: int = 0, key: Key = 0, mesh: Mesh = None
) -> Credit:
    """Give each conversion to its last touch outside the channels to `skip`, failing that to its last."""
    return _by_rule(Rule("last_touch", skip=tables.names(skip, "skip")), journeys, Resampling(resamples, key, mesh))


def linear(journeys: Journeys, *, resamples: int = 0, key: Key = 0, mesh: Mesh = None) -> Credit:
    """Share each conversion equally among its touches, so a channel that touches twice gets two shares."""
    return _by_rule(Rule("linear"), journeys, Resampling(resamples, key, mesh))


def position_based(journeys: Journeys, *, resamples: int = 0, key: Key = 0, mesh: Mesh = None) -> Credit:
    """Give 40% to the first touch, 40% to the last and 20% to those between. Two touches get half each."""
    return _by_rule(Rule("position_based"), journeys, Resampling(resamples, key, mesh))


def time_decay(
    journeys: Journeys,
    *,
    half_life: str | datetime.timedelta = "7d",
    resamples: int = 0,
    key: Key = 0,
    mesh: Mesh = None,
) -> Credit:
    """Share each conversion among its touches by 0.5^(age / half_life). It needs an event log."""
    rule = Rule("time_decay", half_life=tables.duration(half_life, "half_life"))
    return _by_rule(rule, journeys, Resampling(resamples, key, mesh))


@record("attribution.Rule")
@dataclasses.dataclass(frozen=True)
class Rule:
    """A rule by its function's name, with the channels that it skips, or its half-life in microseconds."""

    name: str
    skip: tuple[str, ...] = ()
    half_life: int = 0

    def check(self, journeys: Journeys) -> None:
        check_journeys(journeys, self.name, order=self.name != "linear", times=self.half_life > 0)

    def candidates(self, paths: Paths, which: np.ndarray) -> Paths:
        """These paths, cut to one touch if the rule looks at no other."""
        if self.skip or self.name not in ("first_touch", "last_touch"):
            return paths.take(which)
        touched = paths.lengths[which] > 0
        ends = paths.starts if self.name == "first_touch" else paths.offsets[1:] - 1
        return Paths(paths.channel[ends[which[touched]]], touched.astype(np.int64))

    def shares(self, touches: Touches) -> np.ndarray:
        return split(touches.paths, self.scores(touches))

    def scores(self, touches: Touches) -> np.ndarray:
        paths, channels, age = touches
        match self.name:
            case "first_touch":
                return paths.positions == 0
            case "last_touch" if self.skip:
                rank = paths.positions - np.isin(channels, self.skip)[paths.channel] * paths.spread(paths.lengths)
                return rank == paths.spread(paths.reduce(rank, np.maximum))
            case "last_touch":
                return paths.is_last
            case "position_based":
                between = paths.spread(0.2 / np.maximum(paths.lengths - 2, 1))
                return np.where((paths.positions == 0) | paths.is_last, 0.4, between)
            case "time_decay" if age is not None:  # The newest touch scores 1, so that none underflows.
                return np.exp2((paths.spread(paths.reduce(age, np.minimum)) - age) / self.half_life)
        return np.ones(len(paths.channel))


def _by_rule(rule: Rule, journeys: Journeys, resampling: Resampling) -> Credit:
    journeys = pooled(journeys, resampling.mesh, times=(by_row := rule.half_life > 0))
    require(journeys, rule.name)
    rule.check(journeys)
    channels = journeys.channels
    for name in rule.skip:
        check_choice("skip", name, channels)
    converting = np.flatnonzero((journeys.row_weights if by_row else journeys.weights).conversions)
    if by_row:
        paths, weights, _, timeline = journeys.rows(converting)
    else:
        paths, weights, timeline = rule.candidates(journeys.paths, converting), journeys.weights.take(converting), None

    def scores(part: Paths, entries: slice) -> np.ndarray:
        return rule.scores(Touches(part, channels, timeline.age[entries] if timeline else None))

    def refit(resamples: Resamples) -> np.ndarray:
        shares = split(paths, scores(paths, slice(None)))
        return hand_out_fixed(paths, shares, resamples.take(converting), len(channels))

    totals = hand_out(paths, scores, weights, len(channels))
    resampled = resampling.run(journeys, refit, by_row=by_row)
    return Credit(**credited(rule.name, journeys, totals, resampled), splitter=rule)
