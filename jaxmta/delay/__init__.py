"""Delayed feedback (Chapelle 2014): how many clicks will convert, when some are too young to judge."""

from jaxmta.delay.backtesting import backtest
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.counts import read_counts
from jaxmta.delay.curves import curve
from jaxmta.delay.distributions import Distribution, Exponential, Mixture, Piecewise, Staged, Weibull
from jaxmta.delay.effects import coefficients
from jaxmta.delay.fitting import fit
from jaxmta.delay.likelihood import converts_between, log_likelihood, mean_delay, will_convert
from jaxmta.delay.linear import Weights, scores
from jaxmta.delay.nowcasting import nowcast
from jaxmta.delay.objective import Rows, loss
from jaxmta.delay.predicting import predict
from jaxmta.delay.reading import read, read_criteo
from jaxmta.delay.results import Fit
from jaxmta.delay.solving import base_rates, solve

__all__ = [
    "Clicks",
    "Distribution",
    "Exponential",
    "Fit",
    "Mixture",
    "Piecewise",
    "Rows",
    "Staged",
    "Weibull",
    "Weights",
    "backtest",
    "base_rates",
    "coefficients",
    "converts_between",
    "curve",
    "fit",
    "log_likelihood",
    "loss",
    "mean_delay",
    "nowcast",
    "predict",
    "read",
    "read_counts",
    "read_criteo",
    "scores",
    "solve",
    "will_convert",
]
