"""Bagged logistic regression beside scikit-learn: 1,000 bags on 50,000 simulated journeys over 39 channels.

Every bag takes half the journeys and 20 channels, with a ridge of 1 (C = 1). Both sides start from an event
log in memory and end with the mean coefficients, so cutting journeys, building features and drawing the bags
are all timed. `fit_s` is the warm time without reading the log. Cold is the first call in a fresh process.

scikit-learn runs `BaggingClassifier` on every core at its fastest setting: `newton-cholesky` on a dense
float32 matrix in column order (float64, sparse input and `lbfgs` were all slower). It draws its own bags, so
its `mean_gap` from our mean coefficients is sampling noise. Accuracy is checked apart: scikit-learn solves
our own bags in float64 to a tolerance of 1e-10, and `same_bags_gap` is the largest difference in any
coefficient of any bag.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from jaxmta import attribution, simulate
from jaxmta.attribution import bag_draws
from jaxmta.attribution.rows import by_outcome
from jaxmta.attribution.splitting import Sets
from jaxmta.keys import generator


def write_work(folder, size, channels, bags):
    """The event log for both sides, and the bags that `bagged_logistic` draws from it with key 0."""
    log = simulate.journeys(size, channels).table
    log.write_parquet(folder / "log.parquet")
    journeys = attribution.read_events(log, user="user", time="time", channel="channel", conversion="converted")
    channel = log["channel"].replace_strict(journeys.channels, range(channels), default=-1)
    np.savez(folder / "log.npz", user=log["user"], channel=channel, converted=log["converted"])

    sets = Sets(journeys)
    rows, converted, counts = by_outcome(sets.all, sets.weights)
    draws = bag_draws.draw(counts, channels, bags, 0.5, (channels + 1) // 2, generator(0))
    features = rows.matrix(channels).toarray()
    np.savez(folder / "bags.npz", features=features, converted=converted, **draws._asdict())
    return len(rows)


def main():
    options = harness.parser(__doc__).parse_args()
    size, channels, bags = (2_000, 6, 20) if options.tiny else (50_000, 39, 1_000)
    repeats = 1 if options.tiny else options.repeats
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = write_work(folder, size, channels, bags)
        ours = {"contender": "jaxmta"} | harness.measure("bagging_jaxmta", folder, bags, repeats=repeats)
        mean, table = np.array(ours.pop("mean")), [ours]
        if options.rivals:
            theirs = harness.measure("bagging_sklearn", folder, bags, rival="sklearn", repeats=repeats)
            theirs["mean_gap"] = float(np.abs(theirs.pop("mean") - mean).max())
            check = harness.measure("bagging_check", folder, rival="sklearn", repeats=1)
            ours["same_bags_gap"] = check["gap"]
            ratios = {name: theirs[name] / ours[name] for name in ("cold_s", "warm_s", "fit_s")}
            table += [{"contender": "scikit-learn"} | theirs, {"contender": "times faster"} | ratios]
    harness.show(f"{bags:,} bags, {size:,} journeys ({rows:,} distinct), {channels} channels", table)


if __name__ == "__main__":
    main()
