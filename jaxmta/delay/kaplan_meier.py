"""The share of clicks that convert within each delay, estimated with no model (Kaplan & Meier 1958)."""

from typing import NamedTuple

import numpy as np

from jaxmta.delay.clicks import Clicks


class Curve(NamedTuple):
    """At each delay asked for: the clicks still waiting then, the share converted, and its standard error."""

    at_risk: np.ndarray
    converted: np.ndarray
    error: np.ndarray


def estimate(clicks: Clicks, delays: np.ndarray, rows: np.ndarray) -> Curve:
    """The curve of these rows. A conversion counts at the end of its step or bucket. The error is Greenwood's."""
    times, converted, weight = clicks.time[rows] + clicks.stamps.step / 2, clicks.converted[rows], clicks.weight[rows]
    if clicks.bounds is not None:
        ends, age = clicks.bounds[rows, 1], clicks.stamps.age(clicks.clicked[rows], clicks.end)
        converted = converted & (ends <= age)  # a bucket that is still filling says too little
        times = np.where(converted, ends, age)
    times, places = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(places, weight)[::-1])[::-1]
    events = np.bincount(places, weight * converted)
    left = np.maximum(at_risk - events, 0)
    waiting = np.cumprod(np.divide(left, at_risk, out=np.ones(len(times)), where=at_risk > 0))
    spread = np.cumsum(np.divide(events, at_risk * left, out=np.zeros(len(times)), where=left > 0))
    passed = np.searchsorted(times, delays * (1 + 1e-12), "right")
    waiting, spread = np.append(1, waiting)[passed], np.append(0, spread)[passed]
    reached = np.searchsorted(times, delays * (1 - 1e-12))
    return Curve(np.append(at_risk, 0)[reached], 1 - waiting, waiting * np.sqrt(spread))
