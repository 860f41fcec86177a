"""How far each attribution method is from the channels' causal effects, over 20 simulated markets.

A market has 100,000 journeys over 8 channels whose reach and effect are unrelated. A channel's true share is its
part of the conversions that would be lost, one channel at a time, without it. `misplaced` is the share of the
credit that would have to move to match that, as a mean over the markets.

Each market runs again with a hidden intent, and a ninth channel, Retargeting, which follows that intent and causes
nothing. `to_retargeting` is its share of the credit, whose true value is 0.

The simulated effects add on the log odds and ignore order and timing, which suits the regression and Shapley's game.
"""

from functools import partial

import numpy as np

from benchmarks import harness, journey_logs
from jaxmta import attribution, simulate
from jaxmta.attribution._compare import METHODS

EXTRAS = {
    "markov, order 3": partial(attribution.markov, order=3),
    "shapley, count game": partial(attribution.shapley, game="count"),
}


def errors(methods, size, key, retargeting):
    """By method, the credit that is misplaced and that goes to Retargeting."""
    world = simulate.journeys(size, retargeting=retargeting, key=key)
    comparison = attribution.compare(journey_logs.read(world.table), methods=methods, resamples=0)
    table, truth = comparison.table("share").sort("channel"), world.truth.sort("channel")
    shares = table.drop("channel").to_numpy().T
    misplaced = np.abs(shares - truth["share"].to_numpy()).sum(axis=1) / 2
    chased = shares @ (table["channel"] == "Retargeting").to_numpy()
    return np.stack([misplaced, chased])


def main():
    options = harness.parser(__doc__).parse_args()
    size, markets, methods = 100_000, 20, METHODS | EXTRAS
    if options.tiny:
        size, markets, methods = 5_000, 1, {name: METHODS[name] for name in ("last_touch", "shapley")}
    runs = [[errors(methods, size, key, retargeting) for key in range(markets)] for retargeting in (False, True)]
    (plain, _), (confounded, chased) = (np.mean(each, axis=0) for each in runs)
    rows = [
        {"method": name, "misplaced": a, "misplaced_with_retargeting": b, "to_retargeting": c}
        for name, a, b, c in zip(methods, plain, confounded, chased, strict=True)
    ]
    harness.show(f"{markets} markets of {size:,} journeys", rows)


if __name__ == "__main__":
    main()
