"""What every method returns, and the one way that conversions are handed out."""

import dataclasses
from typing import Any, Protocol

import numpy as np
import polars as pl

from jaxmta.attribution.journeys import NO_TOUCH, Journeys, Weights
from jaxmta.attribution.paths import Paths
from jaxmta.errors import DataError, warn
from jaxmta.records import record


class Model(Protocol):
    """What a method has learnt about converting."""

    def probability(self, paths: Paths) -> np.ndarray:
        """The chance that a journey along each path converts."""


@record("attribution.Credit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Credit:
    """Conversions and their value, shared out among channels.

    Attributes:
        method: the name of the function that made it.
        channels: the channels' names, sorted; the arrays follow this order.
        conversions: each channel's conversions.
        value: each channel's value, or None if the journeys had none.
        no_touch: the conversions that no channel touched, and their value.
        model: what `predict` uses, if the method has one.
        warnings: why this result should not be trusted, if there is a reason.
    """

    method: str
    channels: tuple[str, ...]
    conversions: np.ndarray
    value: np.ndarray | None
    no_touch: tuple[float, float]
    model: Model | None = None
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([f"Credit by {self.method}", str(self.table()), *self.warnings])

    def table(self) -> pl.DataFrame:
        """`channel`, `conversions`, `value` and `share` of the conversions, largest first.

        Conversions that no channel touched come last, in a row named `(no touch)`.
        """
        columns = {"conversions": self.conversions, "value": self.value, "share": None} | self._evidence()
        frame = pl.DataFrame({"channel": self.channels} | columns).cast({"value": pl.Float64})
        frame = frame.sort("conversions", descending=True, maintain_order=True)
        conversions, value = self.no_touch
        if conversions:
            row = {"channel": NO_TOUCH, "conversions": conversions}
            row |= {} if self.value is None else {"value": value}
            frame = pl.concat([frame, pl.DataFrame([row])], how="diagonal_relaxed")
        return frame.with_columns(share=pl.col("conversions") / pl.col("conversions").sum())

    def _evidence(self) -> dict[str, np.ndarray]:
        """The columns that a method adds to the table."""
        return {}


def split(lists: Paths, scores: np.ndarray) -> np.ndarray:
    """Each entry's share of its list: by the scores' positive parts, or evenly if none is positive."""
    scores = np.maximum(scores, 0.0)
    scores += lists.spread(lists.reduce(scores) == 0)
    return scores / lists.spread(lists.reduce(scores))


def hand_out(lists: Paths, shares: np.ndarray, weights: Weights, channels: int) -> np.ndarray:
    """Conversions (row 0) and value (row 1) by channel, given each entry's share of its list."""
    earned = (weights.conversions, weights.value)
    return np.array([np.bincount(lists.channel, shares * lists.spread(w), channels) for w in earned], float)


def credited(method: str, journeys: Journeys, totals: np.ndarray, *warnings: str) -> dict[str, Any]:
    """The fields of a `Credit`, from what `hand_out` gives. The warnings are issued here."""
    for message in warnings:
        warn(message)
    untouched = journeys.weights.take(journeys.paths.lengths == 0)
    return {
        "method": method,
        "channels": journeys.channels,
        "conversions": totals[0],
        "value": totals[1] if journeys.has_value else None,
        "no_touch": (untouched.conversions.sum().item(), untouched.value.sum().item()),
        "warnings": (*journeys.warnings, *warnings),
    }


def predict(credit: Credit, journeys: Journeys) -> pl.DataFrame:
    """The `probability` that each journey converts, by the model behind the credit.

    There is a row for each row of a path table, in its order, or for each journey of an event log, with its
    `user` and `end`. Channels are matched by name; one that is new to the model is ignored, with a warning.
    """
    if not isinstance(credit, Credit) or not isinstance(journeys, Journeys):
        raise DataError("predict takes a method's result, then journeys from read_events or read_paths.")
    if credit.model is None:
        raise DataError(
            f"{credit.method} has no model of converting, so it cannot predict. "
            "Use bagged_logistic, probabilistic, markov, or shapley with its default game."
        )
    probability = credit.model.probability(_in_channels(journeys, credit.channels))
    who = {} if journeys.timeline is None else {"user": journeys.timeline.user, "end": journeys.timeline.end}
    labels = journeys.paths.labels(journeys.channels)
    return pl.DataFrame(who | {"path": labels[journeys.row_path], "probability": probability[journeys.row_path]})


def _in_channels(journeys: Journeys, channels: tuple[str, ...]) -> Paths:
    """The journeys' paths as indices into other channels, without the touches that those lack."""
    place = {name: index for index, name in enumerate(channels)}
    if unseen := [name for name in journeys.channels if name not in place]:
        warn(
            f"the model has not seen {len(unseen)} of these channels ({', '.join(map(repr, unseen[:5]))}), "
            "and ignores their touches. Check their spelling, or fit on journeys that hold them."
        )
    channel = np.array([place.get(name, -1) for name in journeys.channels], np.int32)[journeys.paths.channel]
    return Paths(channel, journeys.paths.lengths).keep(channel >= 0)
