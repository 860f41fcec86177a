"""From a Parquet file to predictions, through `esmm.read`, `esmm.fit` and `esmm.predict`."""

import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import numpy as np

    from jaxmta import esmm

folder = Path(sys.argv[1])
work = np.load(folder / "work.npz")
fields = [f"field_{number}" for number in range(len(work["sizes"]))]

with timed("read"):
    log = esmm.read(folder / "training.parquet", click="click", conversion="conversion", categorical=fields)
for run in ("cold", "warm"):
    with timed(run):
        fit = esmm.fit(log, epochs=2, batch_size=int(work["batch_size"]))
with timed("predict"):
    predictions = esmm.predict(fit, folder / "test.parquet")

np.save(folder / "predictions.npy", [predictions["ctr"], predictions["ctcvr"]])
report()
