"""Attribution alone, and with open journeys completed by the delay model.

Journeys of up to four weeks are cut at a date. The truth is the same method's credit for the same users, followed to
their end: it includes touches that had not happened at the cut. The quantities are the conversions, their value, and
the conversions misplaced, which is the sum over channels of the absolute bias of their credit.
"""

import datetime

import numpy as np
import polars as pl

from jaxmta import attribution, combine, simulate

CUT = datetime.datetime(2024, 2, 25)
METHODS = attribution.last_touch, attribution.markov, attribution.shapley


def read(events):
    roles = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}
    return attribution.read_events(events, **roles)


def arms(size, key, **options):
    """The journeys begun by the cut: followed to their end, as they stood then, and completed."""
    events = simulate.journeys(size, key=key, **options).table
    begun = events.filter(pl.col("time").min().over("user") < CUT)
    alone = read(begun.filter(pl.col("time") < CUT))
    return read(begun), alone, combine.complete_journeys(alone, as_of=CUT)


def measure(tiny):
    runs = [arms(4000 if tiny else 100_000, key) for key in range(1 if tiny else 5)]
    rows = [
        ("attribution", name, *np.mean([[each.summary[name] for each in run] for run in runs], axis=0))
        for name in ("conversions", "value")
    ]
    for method in METHODS:
        credit = np.array([[method(each).conversions for each in run] for run in runs])
        misplaced = np.abs(credit - credit[:, :1]).sum(axis=2).mean(axis=0)
        rows.append(("attribution", f"conversions misplaced by {method.__name__}", *misplaced))
    return rows
