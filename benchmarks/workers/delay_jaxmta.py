"""jaxmta from a frame of clicks to a fit: as the paper's model with every value kept, or with its defaults."""

import datetime
import sys

from stopwatch import report, timed

with timed("import_s"):
    import jax
    import numpy as np
    import polars as pl

    from jaxmta import delay

folder, as_of, penalty = sys.argv[1:]
settings = {} if penalty == "tuned" else {"distribution": "exponential", "penalty": float(penalty), "min_count": 1}
frame = pl.read_parquet(f"{folder}/clicks.parquet")
roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": frame.columns[2:]}
for run in ("cold_s", "warm_s"):
    with timed(run):
        clicks = delay.read(frame, as_of=datetime.datetime.fromisoformat(as_of), **roles)
        fit = delay.fit(clicks, **settings)
with timed("nowcast_s"):
    delay.nowcast(fit, clicks, by="field3")
error = np.abs(delay.predict(fit, clicks)["probability"].to_numpy() - np.load(f"{folder}/truth.npy")).mean()
with jax.enable_x64(True):  # the paper's loss, on exact times
    rows = delay.Rows(*fit.encode(clicks)[:2], clicks.time, clicks.converted)
    loss = float(jax.jit(delay.loss)(fit.weights, rows, fit.penalty)) / len(clicks)
report(loss=loss, error=error, steps=fit.steps, penalty=fit.penalty, distribution=fit.distribution)
