"""The time to score one click and 10,000 with a delayed feedback model, through the core and the front door.

The model has 8 categorical fields with 26,000 values, one numeric field, and delays in stages, which are the
costliest kind. The core is `scores` and `converts_between` under one `jax.jit`, in 32-bit floats, on index arrays
from the host. The front door is `delay.predict` on a polars frame of text ids, in 64-bit floats; it also gives the
mean delay. Cold is the first call at that size, and warm the median of later ones. The gap is the largest
difference between the two probabilities. Last comes the number of programs compiled for 50 further batch sizes.
"""

import statistics
import time

import jax
import numpy as np

from benchmarks import harness
from jaxmta import delay, simulate

VALUES = [3, 10, 30, 100, 300, 1000, 5000, 20_000]


@jax.jit
def core(weights, indices, numbers):
    return delay.converts_between(*delay.scores(weights, indices, numbers), 0, 30, distribution=weights.distribution)


def milliseconds(call):
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def main():
    options = harness.parser(__doc__).parse_args()
    size, values, calls = (4000, VALUES[:1], 2) if options.tiny else (100_000, VALUES, 50)
    fields = {f"field{number}": count for number, count in enumerate(values)}
    numeric = [] if options.tiny else ["price"]
    log = simulate.clicks(size, spike=0.45, probability=0.2, categorical=fields, numeric=numeric)
    roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": list(fields), "numeric": numeric}
    fit = delay.fit(delay.read(log.table, as_of=log.as_of, **roles), distribution="staged", penalty=16)
    weights, rows = jax.device_put(fit.weights), []
    for length in (1, size // 10):
        frame = log.table.head(length)
        arrays = fit.encoder(frame)[:2]
        ways = {
            "core": lambda arrays=arrays: np.asarray(core(weights, *arrays)),
            "front door": lambda frame=frame: delay.predict(fit, frame, within="30d")["probability"].to_numpy(),
        }
        for name, call in ways.items():
            cold, *warm = (milliseconds(call) for _ in range(1 + calls))
            gap = float(np.abs(call() - ways["core"]()).max())
            rows.append({"way": name, "rows": length, "cold ms": cold, "warm ms": statistics.median(warm), "gap": gap})
    harness.show(f"Scoring with {fit.encoder.size:,} values", rows)

    compiled = []

    def listen(event, seconds, **_):
        compiled.append(event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    for length in np.geomspace(2, size // 5, calls).astype(int):
        delay.predict(fit, log.table.head(length), within="30d")
    jax.monitoring.unregister_event_duration_listener(listen)
    print(f"\nPrograms compiled for {calls} further batch sizes: {sum(compiled)}")


if __name__ == "__main__":
    main()
