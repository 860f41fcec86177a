"""A fitted delayed feedback model."""

import dataclasses
import functools

import numpy as np
import polars as pl

from jaxmta import features
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.linear import Weights
from jaxmta.delay.scoring import Scorer
from jaxmta.delay.timing import Stamps
from jaxmta.delay.uncertainty import Uncertainty
from jaxmta.errors import DataError
from jaxmta.records import record

MOST_EXTRAPOLATED = 0.2  # of the conversions expected, for a final rate to count as identified


@record("delay.Fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model and its evidence.

    Attributes:
        encoder: `fit.encoder(source)` gives the indices and numbers that `weights` apply to.
        weights: with time in days.
        usage: how many of the log's clicks reach each row of the table of weights.
        distribution: the name of `weights.distribution`.
        candidates: the held-out loss per click of each distribution tried; it has no rows if none was.
        tuning: the same for each penalty tried.
        steps: of the final fit: evaluations of the loss for L-BFGS, or rounds for EM.
        loss: the penalised negative log likelihood at the optimum, per click.
        final_rate: the share of the log's clicks that are expected to convert in the end.
        final_rate_error: its standard error.
        follow_up: for how many days the oldest click had been watched.
        extrapolated: the share of the conversions in the end whose delay is longer than that.
        counts: what became of the log's clicks, as in `Clicks.summary`.
    """

    encoder: features.Encoder
    weights: Weights
    uncertainty: Uncertainty
    usage: np.ndarray
    stamps: Stamps
    distribution: str
    candidates: pl.DataFrame
    penalty: float
    tuning: pl.DataFrame
    method: str
    converged: bool
    steps: int
    loss: float
    final_rate: float
    final_rate_error: float
    follow_up: float
    extrapolated: float
    counts: dict[str, float]
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        clicks, seen = self.counts["clicks"], self.counts["converted"]
        horizon = "in the end" if self.stamps.window is None else "within the window"
        summary = (
            f"Delayed feedback on {clicks:,} clicks: {seen / clicks:.2%} converted so far, "
            f"{self.final_rate:.2%} +- {self.final_rate_error:.2%} (one standard error) {horizon}\n"
            f"Delays: {self.distribution}. {self.method} {'converged' if self.converged else 'stopped'} "
            f"after {self.steps} steps, at penalty {self.penalty:.3g} and loss {self.loss:.5g}"
        )
        return "\n".join([summary, *(f"Warning: {message}" for message in self.warnings)])

    @functools.cached_property
    def scorer(self) -> Scorer:
        """The weights on the device, kept for later calls."""
        return Scorer(self.weights, self.stamps.cutoff)

    def encode(self, clicks: Clicks) -> features.Encoded:
        """The features of clicks that were read as the fit's own were."""
        if not isinstance(clicks, Clicks):
            raise DataError(f"clicks must be the result of delay.read, not a {type(clicks).__name__}.")
        for what, theirs, ours in [
            ("features", clicks.columns.fields, self.encoder.fields),
            ("window", clicks.stamps.window, self.stamps.window),
        ]:
            if theirs != ours:
                raise DataError(f"these clicks and the fit's own differ in their {what}. Read both the same way.")
        encoded = self.encoder.encode(clicks.columns)
        self.encoder.check_seen(encoded)
        return encoded


def check_fit(fit: Fit, function: str) -> None:
    """Refuse a first argument that is not a fit."""
    if not isinstance(fit, Fit):
        raise DataError(f"delay.{function} takes the result of delay.fit first, not a {type(fit).__name__}.")
