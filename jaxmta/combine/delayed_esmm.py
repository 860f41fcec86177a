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
_SHARED_OPTIONS = ("min_count", "hash_buckets", "mesh", "key")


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
            `delay.fit(impressions.clicks, distribution="weibull")`. By default it is `delay.fit` with its defaults,
            which chooses the delays' distribution on held-out clicks.
        options: those of `esmm.fit`. `validation` takes what `read_impressions` or `esmm.read` returns.
    """
    if not isinstance(impressions, YoungImpressions):
        raise DataError(f"a {type(impressions).__name__} has no times. Pass what combine.read_impressions returns.")
    if delays is None:
        shared = {name: options[name] for name in _SHARED_OPTIONS if options.get(name) is not None}
        delays = delay.fit(_counted_once(impressions.clicks, options.get("mesh")), **shared)
    elif not isinstance(delays, delay.Fit):
        raise DataError(f"delays must be the result of delay.fit, not a {type(delays).__name__}.")
    if isinstance(given := options.get("validation"), YoungImpressions):
        options["validation"] = dataclasses.replace(given, maturity=_maturity(delays, given))
    fit = esmm.fit(dataclasses.replace(impressions, maturity=_maturity(delays, impressions)), **options)
    warnings = tuple(dict.fromkeys([*fit.warnings, *delays.warnings]))
    return DelayedEsmm(**vars(dataclasses.replace(fit, warnings=warnings)), delays=delays)


def _counted_once(clicks: delay.Clicks, mesh: processes.Mesh) -> delay.Clicks:
    """Weights come in any unit, and the delay model takes them for counts. So their mean is made 1."""
    total, rows = processes.total(np.array([clicks.weight.sum(), len(clicks)]), mesh)
    scaled = dataclasses.replace(clicks, weight=clicks.weight / (total / rows if total else 1.0))
    return scaled.take(np.ones(len(clicks), bool))  # which counts them anew


def _maturity(delays: delay.Fit, log: esmm.Impressions) -> Maturity:
    """What gives the share of the delays that are shorter than each row's age."""
    if isinstance(log, YoungImpressions):
        delays.encode(log.clicks)  # which refuses other features or another window
    return functools.partial(_shorter_than_age, delays)


def _shorter_than_age(delays: delay.Fit, piece: Piece) -> np.ndarray:
    encoded = delays.encoder.encode(without_lists(piece.columns))
    logit, log_rate = delays.scorer.scores(encoded.indices, encoded.numbers)
    return delays.scorer.converts_between(np.full_like(logit, _CERTAIN), log_rate, 0.0, np.asarray(piece.age))
