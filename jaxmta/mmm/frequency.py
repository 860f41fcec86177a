"""How often a person should see a channel that has a reach."""

from typing import Literal

import numpy as np
import polars as pl

from jaxmta.errors import DataError
from jaxmta.mmm import breakdown, posterior, returns
from jaxmta.mmm.effects import earned
from jaxmta.mmm.fitting import Fit

_FREQUENCY_STEPS = 16


def best_frequency(
    fit: Fit, *, start: object = None, end: object = None, by: Literal["geo"] | None = None
) -> pl.DataFrame:
    """For each channel with a reach, the frequency at which its impressions would have earned most.

    The columns are channel, frequency (as it was), best, low and high (90% of the draws' own best), roas (as it
    was) and best_roas. Only frequencies within those seen are tried, and impressions keep their price.
    """
    rows = breakdown.of(fit, start=start, end=end, by=by)
    if fit.data.frequency is None:
        raise DataError("no channel has a frequency. Give mmm.read its reach and frequency.")
    found = pl.concat([_best(fit, place, rows.spans[0], rows.by_geo) for place in fit.shape.with_frequency])
    return found.with_columns(pl.col(pl.Float64).fill_nan(None))


def _best(fit: Fit, place: int, periods: range, by_geo: bool) -> pl.DataFrame:
    data, (shape, cut) = fit.data, fit.shape.only([place])
    assert data.frequency is not None
    window, inside = returns.with_tail(fit, periods)
    reach, frequency = (np.asarray(series)[..., [place]] for series in window[:2])
    seen = data.frequency[..., place][data.media[..., place] > 0]
    tried = np.geomspace(seen.min(), seen.max(), _FREQUENCY_STEPS)
    parameters, scale = cut(fit.parameters), fit.frame.frequency_scale[place]

    def pooled(values: np.ndarray) -> np.ndarray:
        return values if by_geo else values.sum(axis=-1, keepdims=True)

    def worth(new_reach: np.ndarray | float, new_frequency: np.ndarray | float) -> np.ndarray:
        arm = np.where(inside, new_reach, reach), window.worth[1], np.where(inside, new_frequency, frequency)
        return pooled(posterior.each(earned, shape, parameters, *arm)[..., 0])

    with np.errstate(invalid="ignore", divide="ignore"):
        spend, without = pooled(data.spend[periods, :, place].sum(axis=0)), worth(0, 1)
        gains = [worth(reach * frequency * scale / one, one / scale) - without for one in tried]
        by_frequency = np.stack(gains) / spend
        now = (worth(reach, frequency) - without).mean(axis=0) / spend
        people = data.media[periods, :, place]
        usual = pooled((people * data.frequency[periods, :, place]).sum(axis=0)) / pooled(people.sum(axis=0))
    mean, own = by_frequency.mean(axis=1), posterior.summary(tried[by_frequency.argmax(axis=0)])
    choices = {"best": tried[mean.argmax(axis=0)], "low": own["low"], "high": own["high"]}
    return pl.DataFrame(
        ({"geo": data.geos} if by_geo else {})
        | {"channel": data.names[place], "frequency": usual}
        | {name: np.where(spend > 0, values, np.nan) for name, values in choices.items()}
        | {"roas": now, "best_roas": mean.max(axis=0)}
    )
