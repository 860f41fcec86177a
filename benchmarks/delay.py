"""Delayed feedback on 1,000,000 clicks, 17 fields and 130,000 values, beside the paper's recipe on scipy.

The clicks are simulated over 21 days, with text ids whose frequencies follow Zipf's law. Each contender is
timed from a frame in memory to fitted weights, so encoding the ids counts, and for jaxmta so do its checks
and compilation. Both work in 64-bit floats and may use two cores.

On the same model, both have exponential delays, a weight for every value and the penalty 17. jaxmta runs to its
own convergence, and also finds the weights' covariance; scipy is stopped at its first step that comes within one
part in a million of the loss at jaxmta's weights. With its defaults, jaxmta also pools the values seen once, and
chooses the distribution and the penalty on held-out clicks, so its loss is another one. That run is set against
the same single scipy fit. `nowcast_s` is a first nowcast by day and a field of 12 values.

`loss` is the penalised negative log likelihood per click. `error` is the mean absolute difference between
the fitted and the true probability of converting in the end. `steps` counts the final fit's evaluations.
"""

import tempfile

import numpy as np

from benchmarks import harness
from jaxmta import simulate

VALUES = [3, 5, 8, 12, 20, 30, 50, 100, 200, 500, 1000, 2000, 4000, 8000, 16_000, 36_000, 72_000]
PENALTY = 17
SAME_LOSS = 1 + 1e-6


def main():
    options = harness.parser(__doc__).parse_args()
    size, values = (4000, VALUES[:4]) if options.tiny else (1_000_000, VALUES)
    fields = {f"field{number}": count for number, count in enumerate(values)}
    log = simulate.clicks(size, probability=0.2, categorical=fields, numeric=())
    with tempfile.TemporaryDirectory() as folder:
        log.table.write_parquet(f"{folder}/clicks.parquet")
        np.save(f"{folder}/truth.npy", log.probability)

        def measure(worker, *arguments, rival=None):
            repeats = 1 if options.tiny else options.repeats
            return harness.measure(worker, folder, log.as_of, *arguments, rival=rival, repeats=repeats)

        same = measure("delay_jaxmta", PENALTY)
        results = {"jaxmta, same model": same}
        if not options.tiny:
            results["jaxmta, defaults"] = measure("delay_jaxmta", "tuned")
        if options.rivals:
            results["scipy"] = measure("delay_scipy", PENALTY, same["loss"] * SAME_LOSS, rival="scipy")
    rows = [{"contender": name, **row, "loss": f"{row['loss']:.7f}"} for name, row in results.items()]
    if options.rivals:
        rows = [row | {"times faster, cold": results["scipy"]["cold_s"] / row["cold_s"]} for row in rows]
    seen = sum(log.table[name].n_unique() for name in fields)
    harness.show(f"Delayed feedback: {size:,} clicks, {len(fields)} fields, {seen:,} values", rows)


if __name__ == "__main__":
    main()
