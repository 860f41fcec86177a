"""ESMM on a log that is larger than memory: its speed beside the same rows in memory, and a kill halfway.

The log is 30,000,000 impressions in 30 Parquet shards (or CSV, with `--csv`), with ten fields over 2,000,000 ids,
one number, and a CTR of 4%. Each shard draws its rows from 2,000,000 simulated ones and gives them new labels.
Every run is `esmm.read`, then `esmm.fit` with its defaults for one epoch, in a fresh process.

- From shards: the source is a glob.
- In memory: the source is a frame that was loaded beforehand, and nothing is let go to disk.
- Killed and resumed: as from shards, with a checkpoint after each window of rows. It gets SIGKILL once the first is
  written, and is then started again. Its weights must have the same digest as those of the first run.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.esmm import field_sizes
from jaxmta import simulate


def write_shards(folder, shards, rows, ids, suffix):
    fields, random = field_sizes(ids, count=10), np.random.default_rng(0)
    log = simulate.impressions(2 * rows + rows // 10, fields=fields, click_rate=0.04, conversion_rate=0.2)
    table = log.table.drop("interests")
    table[2 * rows :].write_parquet(folder / "test.parquet")
    for shard in range(shards):
        drawn = random.integers(2 * rows, size=rows)
        click, converts = random.random((2, rows)) < log.truth[drawn].select("ctr", "cvr").to_numpy().T
        labelled = table[drawn].with_columns(click=click, conversion=click & converts)
        getattr(labelled, f"write_{suffix}")(folder / f"shard_{shard:02}.{suffix}")


def kill_after_a_checkpoint(folder):
    command = [sys.executable, harness.WORKERS / "esmm_shards.py", folder, "checkpoint"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (folder / "checkpoint").exists():
            time.sleep(0.005)
        process.kill()
    if process.returncode >= 0:
        raise RuntimeError(f"the run ended by itself, with status {process.returncode}, before it could be killed")


def main(arguments=None):
    parser = harness.parser(__doc__)
    parser.add_argument("--csv", action="store_true", help="write the shards as CSV")
    options = parser.parse_args(arguments)
    shards, rows, ids = (4, 3000, 500) if options.tiny else (30, 1_000_000, 2_000_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_shards(folder, shards, rows, ids, "csv" if options.csv else "parquet")
        runs = {
            mode: harness.measure("esmm_shards", folder, mode, repeats=options.repeats) for mode in ("shards", "memory")
        }
        kill_after_a_checkpoint(folder)
        resumed = harness.measure("esmm_shards", folder, "checkpoint", repeats=1)
    memory = runs["memory"]
    lines = [
        {"run": name, "read s": run["read"], "fit s": run["fit"], "rows/s": shards * rows / (run["read"] + run["fit"])}
        | {"of in-memory speed": (memory["read"] + memory["fit"]) / (run["read"] + run["fit"])}
        | {"fit alone": memory["fit"] / run["fit"], "import s": run["import"], "peak MB": run["peak_mb"]}
        | {"CTCVR AUC": run["auc"], "CTR calibration": run["calibration"], "weights": run["digest"]}
        for name, run in (("from shards", runs["shards"]), ("in memory", memory), ("killed and resumed", resumed))
    ]
    harness.show(f"ESMM, one epoch of {shards * rows:,} rows", lines)


if __name__ == "__main__":
    main()
