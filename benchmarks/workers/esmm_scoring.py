"""Scoring with a saved fit and a saved scorer."""

import statistics
import sys
import timeit
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import jax
    import numpy as np
    import polars as pl

    import jaxmta
    from jaxmta import esmm

folder = Path(sys.argv[1])
fit, scorer, rows = (
    jaxmta.load(folder / "fit"),
    jaxmta.load(folder / "scorer"),
    pl.read_parquet(folder / "rows.parquet"),
)
params = jax.device_put(fit.params)
module = jax.jit(lambda params, features: jax.nn.sigmoid(esmm.ctcvr_logit(*fit.model.apply(params, features))))
ways = {
    "module": (fit.encoder, lambda features: np.asarray(module(params, features))),
    "scorer": (scorer.encoder, lambda features: scorer(features).ctcvr),
    "predict": (pl.DataFrame, lambda frame: esmm.predict(fit, frame)["ctcvr"].to_numpy()),
}
figures, compiled, scores = {}, [], {}


def listen(event, seconds, **_):
    compiled.append(event.endswith("backend_compile_duration"))


jax.monitoring.register_event_duration_secs_listener(listen)
for name, (prepare, score) in ways.items():
    for size in (1, len(rows)):
        given = prepare(rows[:size])
        cold, *warm = timeit.repeat(lambda: score(given), number=1, repeat=16)  # noqa: B023
        figures |= {f"{name} {size} cold": cold, f"{name} {size} warm": statistics.median(warm)}
    scores[name] = score(given)
    if name != "module":
        compiled.clear()
        for size in np.unique(np.geomspace(2, len(rows), 118).astype(int)):
            score(prepare(rows[:size]))
        figures[f"{name} programs"] = sum(compiled)
jax.monitoring.unregister_event_duration_listener(listen)
report(**figures, **{f"{name} gap": np.abs(score - scores["predict"]).max() for name, score in scores.items()})
