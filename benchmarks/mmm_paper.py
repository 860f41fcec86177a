"""The simulation of Jin et al. (2017): how biased response curves are by the data's length, and by the priors.

Three media, each a yearly sinusoid plus noise scaled to [0, 1], act through delayed carryover over 13 weeks and
Hill curves with the paper's parameters, beside an autocorrelated price. The sizes of the media's noise and of
the price's swings are ours. So is scaling each two years alone, which gives long series the range of short ones.

Each data set is fitted with `mmm.preset("paper")`, with its prior on beta put on the KPI's own scale as in the
paper. The figure is the bias of the posterior median of beta x Hill(x) at x = 0.5 and at x = 1, as a share of the
truth, averaged over the data sets. The second table changes one prior at a time on two years of data.
"""

import dataclasses
import warnings

import numpy as np
import numpyro.distributions as dist
import polars as pl
from scipy.signal import lfilter

from benchmarks import harness
from jaxmta import FitWarning, mmm

LAGS = 13
MEDIA = ["media_1", "media_2", "media_3"]
RETENTION, PEAK, HALF, SLOPE, BETA = np.array([[0.6, 5, 0.2, 1, 0.8], [0.8, 3, 0.2, 2, 0.6], [0.8, 4, 0.2, 2, 0.3]]).T
PRIORS = {  # of the KPI's scale
    "beta HalfNormal(1), half Beta(2, 2)": lambda scale: {},
    "beta Normal(0, 1)": lambda scale: {"beta": dist.Normal(0.0, 1 / scale)},
    "beta Uniform(0, 3)": lambda scale: {"beta": dist.Uniform(0.0, 3 / scale)},
    "half Uniform(0, 1)": lambda scale: {"half": dist.Uniform(0.0, 1.0)},
    "half Uniform(0, 10)": lambda scale: {"half": dist.Uniform(0.0, 10.0)},
}


def curve(media, half=HALF, slope=SLOPE, beta=BETA):
    return beta * media**slope / (media**slope + half**slope)


def simulated(weeks, key):
    random, time = np.random.default_rng(key), np.arange(weeks + LAGS - 1)
    media = np.sin(2 * np.pi * (time[:, None] / 52 + random.random(3))) + random.normal(0, 0.3, (len(time), 3))
    media = np.vstack([(x - x.min(axis=0)) / np.ptp(x, axis=0) for x in np.array_split(media, weeks // 104)])
    weights = RETENTION ** np.square(np.arange(LAGS)[:, None] - PEAK)
    carried = np.column_stack([lfilter(w / w.sum(), 1, x) for w, x in zip(weights.T, media.T, strict=True)])
    price = lfilter([0.2], [1, -0.6], random.normal(size=len(time)))
    sales = 4 + curve(carried).sum(axis=1) - 0.5 * price + random.normal(0, 0.05, len(time))
    table = pl.DataFrame({"week": time, "sales": sales, "price": price} | dict(zip(MEDIA, media.T, strict=True)))
    return mmm.read(table, date="week", time_unit="w", kpi="sales", spend=MEDIA, controls="price")


def bias(data, prior, draws):
    """Whether the fit converged, and [x, medium] of its curves' relative errors."""
    scale, paper = np.mean(data.kpi[LAGS - 1 :]), mmm.preset("paper")
    model = dataclasses.replace(paper, priors=paper.priors | {"beta": dist.HalfNormal(1 / scale)} | prior(scale))
    fit = mmm.fit(data, model, chains=2, warmup=draws, draws=draws)
    found, x = fit.parameters, np.array([0.5, 1.0])[:, None]
    curves = curve(x[..., None], found["half"], found["slope"], scale * found["beta"][:, 0])
    return fit.convergence.worst_r_hat < 1.05, np.median(curves, axis=1) / curve(x) - 1


def study(weeks, sets, prior, draws):
    settled, errors = zip(*(bias(simulated(weeks, key), prior, draws) for key in range(sets)), strict=True)
    by_place = zip([f"{name} at {x}" for x in (0.5, 1) for name in MEDIA], np.mean(errors, axis=0).ravel(), strict=True)
    return {"data sets": sets, "R-hat < 1.05": int(sum(settled))} | {name: f"{value:+.0%}" for name, value in by_place}


def main():
    tiny = harness.parser(__doc__).parse_args().tiny
    (first, *others), sets, draws = (list(PRIORS)[:1], 1, 50) if tiny else (PRIORS, 8, 400)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        short = study(104, sets, PRIORS[first], draws)
        long = [] if tiny else [{"years": 60} | study(52 * 60, 3, PRIORS[first], draws)]
        harness.show("Bias of the response curves, by the data's length", [{"years": 2} | short, *long])
        by_prior = [{"prior": name} | study(104, sets, PRIORS[name], draws) for name in others]
        harness.show("Bias of the response curves, by prior", [{"prior": first} | short, *by_prior])


if __name__ == "__main__":
    main()
