"""Media mix with delay, for `benchmarks.joins`.

Each market has 104 weeks of about 1,000 orders, whose revenue is booked by the date of the click. A fifth come within
the hour and the rest after 10 days on average, with a long tail; the last 13 weeks' clicks are logged. In the last 4
weeks the first channel runs a burst at its highest spend, since that is when people most want its ROAS.

Beside the model alone and the joined one, two others are fitted: one without the KPI of those 4 weeks, and one on
the final KPI, which shows the media mix model's own error.
"""

import dataclasses
import warnings

import numpy as np
import polars as pl

from benchmarks import harness
from jaxmta import FitWarning, combine, delay, mmm, simulate

FIRST_KEY, MARKETS = 1000, 20  # the join was built on keys below these
BURST, AHEAD = 4, 4
QUANTITIES = ("ROAS of the channel with the burst", "KPI expected in the next 4 weeks, millions")


def with_burst(market):
    spend = market.spend.copy()
    spend[-AHEAD - BURST : -AHEAD, 0] = spend[:, 0].max()
    gain = (market.response(spend) - market.response(market.spend)).sum(axis=1)
    return dataclasses.replace(market, table=market.table.with_columns(pl.col("sales") + gain, tv=spend[:, 0]))


def study(key, tiny):
    """The truth and each contender's figures; and how many standard errors the last weeks' completed KPI is out."""
    longer = with_burst(simulate.market(104 + AHEAD, channels=3, controls=1, key=key))
    market, ahead = dataclasses.replace(longer, table=longer.table[:-AHEAD]), longer.table[-AHEAD:]
    late = simulate.late_market(market, orders=300 if tiny else 1000, key=key)
    columns = {"date": "week", "kpi": "sales", "spend": market.channels, "controls": market.controls}
    seen, final = (mmm.read(table, **columns) for table in (late.table, late.final))
    clicks = delay.read(late.clicks, click_time="clicked", conversion_time="bought", as_of=late.as_of)
    joined = combine.complete_kpi(seen, delay.fit(clicks), clicks, value="average")
    shorter = dataclasses.replace(seen, kpi=np.vstack([seen.kpi[:-BURST], np.full((BURST, 1), np.nan)]))
    contenders = {"alone": seen, "joined": joined} | ({} if tiny else {"4 weeks left out": shorter, "final": final})
    found = {"truth": (market.roas["tv"], ahead["sales"].sum() / 1e6)}
    for name, data in contenders.items():
        fit = mmm.fit(data, chains=2, warmup=300, draws=700, key=key)
        roas = mmm.roas(fit, end=market.table["week"][-1])["mean"][0]
        found[name] = roas, mmm.predict(fit, ahead)["mean"].sum() / 1e6
    return found, ((joined.kpi - final.kpi)[-BURST:] / joined.kpi_error[-BURST:]).ravel()


def measure(tiny):
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        found, scores = zip(*(study(FIRST_KEY + key, tiny) for key in range(1 if tiny else MARKETS)), strict=True)
    figures = {name: np.array([one[name] for one in found]) for name in found[0]}
    rows = []
    for name in list(figures)[1:]:
        errors = figures[name] / figures["truth"] - 1
        cells = (
            f"{one.mean():+.1%} ± {one.std() / len(one) ** 0.5:.1%} ({np.abs(one).mean():.1%})" for one in errors.T
        )
        rows.append({"KPI": name} | dict(zip(QUANTITIES, cells, strict=True)))
    harness.show(f"Media mix on {len(found)} markets: mean error ± its standard error (mean absolute error)", rows)
    held = np.abs(np.concatenate(scores)) < 1.645
    print(f"\n90% intervals of the completed KPI hold the final one in {held.sum()} of {len(held)} of the last weeks.")
    means = (figures[name].mean(axis=0) for name in ("truth", "alone", "joined"))
    return [("media mix with delay", *row) for row in zip(QUANTITIES, *means, strict=True)]
