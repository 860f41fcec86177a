"""What every method returns."""

import dataclasses
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl

from jaxmta.attribution.journeys import NO_TOUCH, Journeys
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.splitting import Splitter
from jaxmta.errors import DataError, warn
from jaxmta.records import record

INTERVAL = (0.05, 0.95)
_ENOUGH_CONVERSIONS = 30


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
        resampled: conversions and value, by channel (`(no touch)` last) and resample; None without `resamples`.
        splitter: what `by_journey` and `by_touch` use.
        model: what `predict` uses, if the method has one.
        expected: how many of all the conversions are yet to come, if the journeys were completed by a delay model.
        warnings: why this result should not be trusted, if there is a reason.
    """

    sums_over_journeys: ClassVar[bool] = True
    predicts_from_order: ClassVar[bool] = False

    method: str
    channels: tuple[str, ...]
    conversions: np.ndarray
    value: np.ndarray | None
    no_touch: tuple[float, float]
    resampled: np.ndarray | None
    splitter: Splitter
    model: Model | None = None
    expected: float = 0.0
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        ahead = f", with {self.expected:,.1f} conversions that are yet to come" if self.expected else ""
        return "\n".join([f"Credit by {self.method}{ahead}", str(self.table()), *self.warnings])

    def table(self) -> pl.DataFrame:
        """`channel`, `conversions`, `value` and `share` of the conversions, largest first.

        With `resamples`, `low` and `high` are a 90% interval for the conversions, and likewise `share_low`,
        `share_high`, `value_low` and `value_high`. Conversions that no channel touched come last, as `(no touch)`.
        """
        conversions = np.append(self.conversions, self.no_touch[0])
        columns = {
            "channel": [*self.channels, NO_TOUCH],
            "conversions": conversions,
            "value": None if self.value is None else np.append(self.value, self.no_touch[1]),
            "share": conversions / conversions.sum(),
        }
        evidence = {name: [*values, None] for name, values in self._evidence().items()}
        frame = pl.DataFrame(columns | self._intervals() | evidence).cast({"value": pl.Float64})
        touched = frame[:-1].sort("conversions", descending=True, maintain_order=True)
        return pl.concat([touched, frame[-1]]) if self.no_touch[0] else touched

    def check_source(self, journeys: Journeys) -> None:
        """Refuse journeys whose channels or number of conversions show that this credit was not made from them."""
        converted = self.conversions.sum() + self.no_touch[0]
        if self.channels != journeys.channels or not np.isclose(converted, journeys.weights.conversions.sum()):
            raise DataError("this credit is of other journeys. Pass the journeys that the method was given.")

    @property
    def resampled_shares(self) -> np.ndarray | None:
        """Each channel's share of the conversions, by resample. A resample with no conversions is left out."""
        if self.resampled is None:
            return None
        totals = self.resampled[0].sum(axis=0)
        return self.resampled[0][:, totals > 0] / totals[totals > 0]

    def _intervals(self) -> dict[str, np.ndarray]:
        if self.resampled is None:
            return {}
        draws = {"": self.resampled[0], "share_": self.resampled_shares}
        draws |= {} if self.value is None else {"value_": self.resampled[1]}
        return {
            prefix + end: np.quantile(np.asarray(values), chance, axis=1, method="weibull")
            for prefix, values in draws.items()
            for end, chance in zip(("low", "high"), INTERVAL, strict=True)
        }

    def _evidence(self) -> dict[str, np.ndarray]:
        """The columns that a method adds to the table."""
        return {}


def credited(
    method: str, journeys: Journeys, totals: np.ndarray, resampled: np.ndarray | None, *warnings: str
) -> dict[str, Any]:
    """The fields of a `Credit` but its splitter, from conversions and value by channel. It issues the warnings."""
    if resampled is not None and round(touched := totals[0].sum()) < _ENOUGH_CONVERSIONS:
        warnings += (f"the intervals rest on {touched:.3g} conversions, too few for them to hold. Add data.",)
    warn(*warnings)
    untouched = journeys.weights.take(journeys.paths.lengths == 0)
    no_touch = untouched.conversions.sum().item(), untouched.value.sum().item()
    return {
        "method": method,
        "channels": journeys.channels,
        "conversions": totals[0],
        "value": totals[1] if journeys.has_value else None,
        "no_touch": no_touch,
        "expected": float(journeys.summary.get("expected_conversions", 0)),
        "resampled": None if resampled is None else _centred(resampled, np.column_stack([totals, no_touch])),
        "warnings": (*journeys.warnings, *warnings),
    }


def _centred(resampled: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Resamples moved so that their mean is the estimate.

    A resample repeats journeys, which makes a rare path look better known than it is. Over many rare paths that
    shifts a fitted method's credit by more than its spread.
    """
    return np.maximum(resampled + (observed - resampled.mean(axis=-1))[..., None], 0)
