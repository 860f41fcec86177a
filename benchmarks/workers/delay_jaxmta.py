"""jaxmta from a frame of clicks to a fit: with a given penalty and every value kept, or with its defaults."""

import datetime
import sys

from stopwatch import report, timed

with timed("import_s"):
    import numpy as np
    import polars as pl

    from jaxmta import delay

folder, as_of, penalty = sys.argv[1:]
settings = {} if penalty == "tuned" else {"penalty": float(penalty), "min_count": 1}
frame = pl.read_parquet(f"{folder}/clicks.parquet")
roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": frame.columns[2:]}
for run in ("cold_s", "warm_s"):
    with timed(run):
        fit = delay.fit(delay.read(frame, as_of=datetime.datetime.fromisoformat(as_of), **roles), **settings)
error = np.abs(delay.predict(fit, frame)["probability"].to_numpy() - np.load(f"{folder}/truth.npy")).mean()
report(loss=fit.loss, error=error, steps=fit.steps, penalty=fit.penalty)
