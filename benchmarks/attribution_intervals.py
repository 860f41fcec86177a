"""How often attribution's 90% intervals hold the large-sample value, over 200 simulated data sets.

A population of 4,000,000 journeys gives each method's large-sample credit. The data sets are separate slices of
it, and each gets 200 resamples and a key of its own. Coverage is over all data sets and channels, for the
conversions (the population's, scaled to the slice's size), the share and the value; `worst_channel` is the
lowest of any one channel's conversions. With 200 data sets, one channel's coverage has a standard error of 0.02.
"""

import warnings
from functools import partial

import numpy as np

from benchmarks import harness, journey_logs
from jaxmta import FitWarning, attribution, simulate

METHODS = {
    "markov": attribution.markov,
    "markov, order 2": partial(attribution.markov, order=2),
    "shapley": attribution.shapley,
    "bagged_logistic": attribution.bagged_logistic,
    "probabilistic": attribution.probabilistic,
    "linear": attribution.linear,
}


def holds(credit, truth):
    """Measures by channels: whether the interval holds the truth. A channel that a slice lacks has 0."""
    table = credit.table().sort("channel")
    prefixes = {"conversions": "", "share": "share_", "value": "value_"}
    return [(table[f"{p}low"] <= truth[name]) & (truth[name] <= table[f"{p}high"]) for name, p in prefixes.items()]


def coverage(method, population, size, datasets):
    truth, fraction = method(population).table().sort("channel"), size / len(population.row_path)
    truth = truth.with_columns(truth["conversions"] * fraction, truth["value"] * fraction)
    held = []
    for key, rows in enumerate(np.arange(size * datasets).reshape(datasets, size)):
        journeys = population.select(rows, population.row_weights.take(rows))
        held.append(holds(method(journeys, resamples=200, key=key), truth))
    rates = np.mean(held, axis=0)
    return dict(zip(["conversions", "share", "value"], rates.mean(axis=1), strict=True)) | {
        "worst_channel": rates[0].min()
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--journeys", type=int, default=10_000, help="in each data set, up to 20,000")
    parser.add_argument("--channels", type=int, default=8)
    options = parser.parse_args()
    everyone, size, datasets = (5_000, 500, 5) if options.tiny else (4_000_000, options.journeys, 200)
    methods = {name: METHODS[name] for name in ("markov", "shapley")} if options.tiny else METHODS
    population = journey_logs.read(simulate.journeys(everyone, options.channels, key=11).table)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        rows = [{"method": name} | coverage(method, population, size, datasets) for name, method in methods.items()]
    harness.show(f"Coverage over {datasets} data sets of {size:,} journeys, {options.channels} channels", rows)


if __name__ == "__main__":
    main()
