"""ESMM for a log with young clicks: the delay model says how much of each row's outcome has been seen."""

import dataclasses
import functools
from typing import Any

import numpy as np

from jaxmta import delay, esmm, processes
from jaxmta.combine.young_impressions import YoungImpressions, without_lists
from jaxmta.errors import DataError
from jaxmta.esmm.impressions import Maturity, Piece
from jaxmta.records import record

_CERTAIN = 40.0  # the logit of a click that converts for sure
_SHARED_OPTIONS = ("hash_buckets", "mesh", "key")
_CONVERSIONS_AN_ID = 30  # at the log's mean rate, for an id to have delays of its own


@record("combine.DelayedEsmm")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DelayedEsmm(esmm.Fit):
    """An ESMM fit whose `cvr` and `ctcvr` are the chances in the end, or within the window if there is one.

    On young impressions, `validation` and `esmm.evaluate` compare the conversions seen with those expected so far.

    Attributes:
        delays: the model of the clicks' delays. Its warnings are among this fit's.
    """

    delays: delay.Fit

    def __repr__(self) -> str:
        return f"{repr(self.delays).splitlines()[0]}\n{super().__repr__()}"

    def maturity(self, log: esmm.Impressions) -> Maturity:
        return _maturity(self.delays, log)


def esmm_with_delay(impressions: YoungImpressions, *, delays: delay.Fit | None = None, **options: Any) -> DelayedEsmm:
    """Fit the delays to the clicks, then ESMM's network to `delayed_esmm_loss` with those delays held fixed.

    Args:
        delays: a fit to clicks with the same features and window, such as
            `delay.fit(impressions.clicks, distribution="weibull")`. By default the distribution is chosen on
            held-out clicks, and ids that are too rare to have 30 conversions share one delay.
        options: those of `esmm.fit`. `validation` takes what `read_impressions` or `esmm.read` returns.
    """
    if not isinstance(impressions, YoungImpressions):
        raise DataError(f"a {type(impressions).__name__} has no times. Pass what combine.read_impressions returns.")
    if delays is None:
        shared = {name: options[name] for name in _SHARED_OPTIONS if options.get(name) is not None}
        delays = _fit_delays(impressions.clicks, **shared)
    elif not isinstance(delays, delay.Fit):
        raise DataError(f"delays must be the result of delay.fit, not a {type(delays).__name__}.")
    if isinstance(given := options.get("validation"), YoungImpressions):
        options["validation"] = dataclasses.replace(given, maturity=_maturity(delays, given))
    fit = esmm.fit(dataclasses.replace(impressions, maturity=_maturity(delays, impressions)), **options)
    warnings = tuple(dict.fromkeys([*fit.warnings, *delays.warnings]))
    return DelayedEsmm(**vars(fit) | {"warnings": warnings}, delays=delays)


def _fit_delays(clicks: delay.Clicks, mesh: processes.Mesh = None, **options: Any) -> delay.Fit:
    """Rare ids share one delay. With their own they would explain the long delays away, and leave too thin a tail.

    Weights come in any unit, and the delay model takes them for counts, so their mean is made 1.
    """
    total, rows, seen = processes.total(np.array([clicks.weight.sum(), len(clicks), clicks.converted.sum()]), mesh)
    scaled = dataclasses.replace(clicks, weight=clicks.weight / (total / rows if total else 1.0))
    counted = scaled.take(np.ones(len(clicks), bool))
    return delay.fit(counted, min_count=round(_CONVERSIONS_AN_ID * max(rows, 1) / max(seen, 1)), mesh=mesh, **options)


def _maturity(delays: delay.Fit, log: esmm.Impressions) -> Maturity:
    """What gives the share of the delays that are shorter than each row's age."""
    if isinstance(log, YoungImpressions):
        delays.encode(log.clicks)  # which refuses other features or another window
    return functools.partial(_shorter_than_age, delays)


def _shorter_than_age(delays: delay.Fit, piece: Piece) -> np.ndarray:
    encoded = delays.encoder.encode(without_lists(piece.columns))
    logit, log_rate = delays.scorer.scores(encoded.indices, encoded.numbers)
    return delays.scorer.converts_between(np.full_like(logit, _CERTAIN), log_rate, 0.0, np.asarray(piece.age))
