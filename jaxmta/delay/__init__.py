"""Delayed feedback (Chapelle 2014): how many clicks will convert, when some are too young to judge."""

from jaxmta.delay.fitting import Fit, fit
from jaxmta.delay.likelihood import converts_between, log_likelihood, will_convert
from jaxmta.delay.linear import Weights, scores
from jaxmta.delay.objective import Rows, loss
from jaxmta.delay.predicting import predict
from jaxmta.delay.reading import Clicks, read
from jaxmta.delay.solving import base_rates, solve

__all__ = [
    "Clicks",
    "Fit",
    "Rows",
    "Weights",
    "base_rates",
    "converts_between",
    "fit",
    "log_likelihood",
    "loss",
    "predict",
    "read",
    "scores",
    "solve",
    "will_convert",
]
