"""One epoch through the front door: from shards, from memory, or from shards with a checkpoint."""

import hashlib
import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import jax
    import polars as pl

    from jaxmta import esmm
    from jaxmta.esmm import blocks, checkpoints, spool

folder, mode = Path(sys.argv[1]), sys.argv[2]
source, test = folder / "shard_*", pl.read_parquet(folder / "test.parquet")
if len(test) < 1000:  # a tiny log, too, should have several windows
    blocks.WINDOW = 2**14
if mode == "memory":
    source = pl.read_csv(source) if any(folder.glob("*.csv")) else pl.read_parquet(source)
    spool.MEMORY = sys.maxsize
if mode == "checkpoint":
    checkpoints.SECONDS_BETWEEN = 0

with timed("read"):
    fields = [name for name in test.columns if name.startswith("field")]
    log = esmm.read(source, click="click", conversion="conversion", categorical=fields, numeric="price")
with timed("fit"):
    fit = esmm.fit(log, epochs=1, checkpoint=folder / mode if mode == "checkpoint" else None)

scores = esmm.evaluate(fit, test)
digest = hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(fit.params))).hexdigest()[:12]
report(auc=scores["auc"][2], calibration=scores["calibration"][0], digest=digest)
