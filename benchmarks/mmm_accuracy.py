"""How near ROAS comes to the truth on 30 unlike markets, beside PyMC-Marketing and Meridian.

The markets are `simulate.varied_market`'s with the keys 1000 to 1029. jaxmta's defaults were chosen on the keys
0 to 39. Error is the sum over channels of spend x |mean ROAS - true ROAS|, over the true contribution, and
coverage is how often a 90% interval holds the truth. Both are averaged over the markets.

Every contender has its default priors and 4 chains of 500 warm-up steps and 500 draws. PyMC-Marketing also gets
a trend and 6 harmonics, and Meridian its automatic knots. Both take spend before the first row to be 0, which is
true here, and so fit 7 more weeks than jaxmta. All are scored on the weeks that jaxmta explains: the rivals on
their contribution, which is what they report, and jaxmta on its ROAS.

In the last row jaxmta also has one lift test: 13 weeks of the channel whose incremental KPI is least sure,
measured with a standard error of a tenth of the lift.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import harness
from jaxmta import FitWarning, mmm, simulate

RIVALS = {"PyMC-Marketing": "pymc", "Meridian": "meridian"}


def score(mean, low, high, truth):
    """Of one market's contributions: error, coverage, and the estimate of all media over the truth."""
    return np.abs(mean - truth).sum() / truth.sum(), np.mean((low < truth) & (truth < high)), mean.sum() / truth.sum()


def ours(market, draws, lift_tests=None):
    data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)
    table = mmm.roas(mmm.fit(data, warmup=draws, draws=draws, lift_tests=lift_tests))
    table = table.with_columns(truth=pl.Series(market.roas.values()))
    return table.select(pl.col("mean", "low", "high", "truth") * pl.col("spend")).to_numpy().T


def experiment(market, found, key):
    """A holdout of a channel's busiest 13 weeks, with noise."""
    channel, without = np.argmax(found[2] - found[1]), market.spend.copy()
    first = 7 + np.convolve(market.spend[7:-7, channel], np.ones(13), "valid").argmax()
    without[first : first + 13, channel] = 0
    lift = (market.response(market.spend) - market.response(without)).sum()
    dates = {"start": market.table["week"][int(first)], "end": market.table["week"][int(first) + 12]}
    measured = {"lift": lift * np.random.default_rng(key).normal(1, 0.1), "standard_error": lift / 10}
    change = (market.spend - without).sum()
    return pl.DataFrame({"channel": market.channels[channel], "spend_change": change} | dates | measured)


def theirs(rival, markets, folder):
    """A rival's scores. Its draws stay in the folder, and only missing ones are made."""
    missing = [key for key in markets if not (folder / f"{key}.{rival}.npy").exists()]
    for first in range(0, len(missing), 10):  # a process for every ten, since a rival's memory grows with each fit
        batch = missing[first : first + 10]
        for key in batch:
            markets[key].table.write_csv(folder / f"{key}.csv")
        harness.measure(f"accuracy_{rival}", *(folder / f"{key}.csv" for key in batch), rival=rival, repeats=1)
    for key, market in markets.items():
        draws = np.load(folder / f"{key}.{rival}.npy").reshape(-1, len(market.channels))
        yield score(
            draws.mean(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0), market.response(market.spend)[7:].sum(axis=0)
        )


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--first", type=int, default=1000, help="the first market's key")
    parser.add_argument("--folder", type=Path, help="keeps the rivals' draws for the next run")
    options = parser.parse_args()
    count, weeks, draws = (1, 30, 50) if options.tiny else (30, 156, 500)
    markets = {key: simulate.varied_market(weeks, key=key) for key in range(options.first, options.first + count)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        scores = {name: list(theirs(rival, markets, folder)) for name, rival in RIVALS.items() if options.rivals}
    best = min((np.mean(found, axis=0)[0] for found in scores.values()), default=None)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        alone = {key: ours(market, draws) for key, market in markets.items()}
        tested = [ours(market, draws, experiment(market, alone[key], key)) for key, market in markets.items()]
    scores["jaxmta"] = [score(*found) for found in alone.values()]
    scores["jaxmta, with one lift test"] = [score(*found) for found in tested]
    rows = []
    for name, found in scores.items():
        errors, coverage, level = np.transpose(found)
        figures = {
            "error": errors.mean(),
            "its standard error": errors.std() / np.sqrt(count),
            "median error": np.median(errors),
        }
        figures |= {"coverage": coverage.mean(), "all media / truth": level.mean()}
        rows.append({"contender": name, **figures, "error / better rival's": best and errors.mean() / best})
    harness.show(f"ROAS accuracy on {count} markets", rows)


if __name__ == "__main__":
    main()
