"""From an event log to bagged coefficients, with jaxmta."""

import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import_s"):
    import numpy as np
    import polars as pl

    import jaxmta.attribution.bag_blocks  # noqa: F401 (loads JAX, which the first fit otherwise would)
    from jaxmta import attribution

folder, bags = Path(sys.argv[1]), int(sys.argv[2])
log = pl.read_parquet(folder / "log.parquet")
for run in ("cold_s", "warm_s"):
    with timed(run):
        journeys = attribution.read_events(log, user="user", time="time", channel="channel", conversion="converted")
        with timed("fit_s"):
            credit = attribution.bagged_logistic(journeys, bags=bags)
np.save(folder / "coefficients.npy", credit.bag_coefficients)
report(converged=str(credit.converged), mean=credit.coefficient)
