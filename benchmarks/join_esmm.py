"""ESMM alone and with delay, on impression logs whose conversions are still arriving.

Each log has 21 days of impressions. A fifth of the conversions come within the hour, and the others after a mean of
about 6 days, with a Weibull or a lognormal tail. Advertisers differ in their delays, and in nothing else. ESMM alone
takes a click that has not converted by the log's end for a failure. Both models are fitted with their defaults to
200,000 rows, and predict 50,000 others. The figures are the conversions in the end for each 1,000 of those rows: of
all, and of the advertiser who has seen the least share of theirs. Each is a mean over five seeds.
"""

import warnings

import numpy as np
import polars as pl

from benchmarks import harness
from jaxmta import FitWarning, combine, esmm, simulate

JOIN = "ESMM with delay"


def study(rows, rate, tail, seed):
    """For each of the two quantities, the truth and the two models' figures."""
    log = simulate.delayed_impressions(rows * 5 // 4, conversion_rate=rate, mean_delay=6, tail=tail, key=seed)
    table = log.table.with_columns(seen=pl.col("bought").is_not_null(), converts=log.converts)
    is_new = np.arange(len(table)) % 5 == 0
    training, new = table.filter(~is_new), table.filter(is_new)
    columns = {"click": "click", "categorical": log.categorical, "numeric": "price", "lists": "interests"}
    times = {"impression_time": "shown", "conversion_time": "bought", "as_of": log.as_of}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        alone = esmm.fit(esmm.read(training, conversion="seen", **columns), key=seed)
        joined = combine.esmm_with_delay(combine.read_impressions(training, **times, **columns), key=seed)
    chances = [log.truth.filter(is_new), esmm.predict(alone, new), esmm.predict(joined, new)]
    shares = table.group_by("advertiser").agg(share=pl.sum("seen") / pl.sum("converts"))
    is_slowest = new["advertiser"] == shares.sort("share", "advertiser")["advertiser"][0]
    return [[1000 * each["ctcvr"].filter(chosen).mean() for each in chances] for chosen in ([True], is_slowest)]


def measure(tiny):
    """Lines of the join, the quantity, the truth, and the figures of ESMM alone and with delay."""
    rows, rate, tails, seeds = (24_000, 0.3, ["weibull"], 1) if tiny else (200_000, 0.1, ["weibull", "lognormal"], 5)
    return [
        (JOIN, f"conversions a 1,000 impressions, {whose}, {tail} tail", *map(float, figures))
        for tail in tails
        for means in [np.mean([study(rows, rate, tail, seed) for seed in range(seeds)], axis=0)]
        for whose, figures in zip(("all", "slowest advertiser"), means, strict=True)
    ]


def main(arguments=None):
    lines = measure(harness.parser(__doc__).parse_args(arguments).tiny)
    harness.show(JOIN, [dict(zip(("quantity", "truth", "alone", "joined"), line[1:], strict=True)) for line in lines])


if __name__ == "__main__":
    main()
