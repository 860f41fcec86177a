"""The study of Shao & Li (2011) on simulated journeys: plain against bagged against probabilistic.

From 1,000,000 journeys over 39 channels, each method is fitted on the same 100 samples of 50,000 (one
converter to four others), and tested on as many again. Bagging runs 1,000 bags at every pair of fractions
from 0.25, 0.5 and 0.75. V is the mean standard deviation of a coefficient, and A the test misclassification
rate; calling every journey a non-converter scores 0.2.

Bagging counts a left-out channel as 0, which shrinks V by itself. `share_spread`, the mean standard deviation
of a channel's share of the credit, has no such bias. `share_error` is the share of credit that is misplaced
on average, against the split by the simulator's true coefficients.
"""

import itertools
import time
from functools import partial

import numpy as np

from benchmarks import harness
from jaxmta import attribution, simulate
from jaxmta.attribution.splitting import Sets


def true_shares(journeys, truth):
    """The credit that the simulator's own coefficients give."""
    coefficients = truth.sort("channel")["coefficient"].to_numpy()
    sets = Sets(journeys)
    credit = sets.hand_out(coefficients[sets.converting.channel])[0]
    return credit / credit.sum()


def methods(bags, fractions):
    yield "plain", 1.0, 1.0, partial(attribution.bagged_logistic, bags=1, row_fraction=1, channel_fraction=1)
    for rows, channels in itertools.product(fractions, repeat=2):
        options = {"bags": bags, "row_fraction": rows, "channel_fraction": channels}
        yield "bagged", rows, channels, partial(attribution.bagged_logistic, **options)
    yield "probabilistic", None, None, attribution.probabilistic


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--samples", type=int, default=100, help="pairs of training and test samples")
    options = parser.parse_args()
    if options.tiny:
        population, channels, size, samples, bags, fractions = 20_000, 6, 2_000, 5, 20, [0.5]
    else:
        population, channels, size, samples, bags = 1_000_000, 39, 50_000, options.samples, 1_000
        fractions = [0.25, 0.5, 0.75]
    world = simulate.journeys(population, channels)
    journeys = attribution.read_events(world.table, user="user", time="time", channel="channel", conversion="converted")
    truth, table = true_shares(journeys, world.truth), []
    for name, rows, columns, method in methods(bags, fractions):
        start = time.perf_counter()
        result = attribution.stability(method, journeys, repeats=samples, size=size)
        table.append(
            {
                "method": name,
                "row_fraction": rows,
                "channel_fraction": columns,
                "V": result.v_metric,
                "A": result.a_metric,
                "share_spread": result.share_spread,
                "share_error": np.abs(result.shares - truth).sum(axis=1).mean() / 2,
                "seconds": time.perf_counter() - start,
            }
        )
    harness.show(f"{samples} samples of {size:,} journeys, {channels} channels", table)


if __name__ == "__main__":
    main()
