"""Rules and Markov chains beside ChannelAttribution: 1,000,000 path strings over 30 channels.

Each row is a simulated path that stands for ten journeys. Both sides start from the same pandas frame and end
with a table of conversions and value by channel; `rules` is first touch, last touch and linear together. Every
task runs in its own fresh process. ChannelAttribution has both cores and its default number of simulations,
and its slow order 3 runs once.

`error` is the largest relative gap in any channel's conversions from a reference that shares no code with either:
polars for the rules, and for a chain its definition, iterated with each channel cut out in turn.

With `--file`, it instead times whole fresh processes, from start to exit, on a small file with the columns of
ChannelAttribution's sample: path, total_conversions, total_conversion_value and total_null.
"""

import statistics
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks import harness, journey_logs


def path_table(folder, size, channels):
    path = folder / f"paths-{size}-{channels}.parquet"
    if not path.exists():
        log = pl.read_parquet(journey_logs.log_file(folder, size, channels))
        touches = pl.col("channel").drop_nulls().str.join(" > ")
        paths = log.group_by("user", maintain_order=True).agg(touches, pl.col("converted").any())
        rng = np.random.default_rng(0)
        sold = rng.binomial(10, np.where(paths["converted"], 0.4, 0.15))
        columns = {"total_conversions": sold, "total_conversion_value": sold * rng.lognormal(4, 0.5, size)}
        pl.DataFrame({"path": paths["channel"], **columns, "total_null": 10 - sold}).write_parquet(path)
    return path


def exact_rules(touches):
    place, length, sold = pl.col("place"), pl.col("length"), pl.col("total_conversions")
    rules = [sold.filter(place == 0).alias("first"), sold.filter(place == length - 1).alias("last"), sold / length]
    credit = touches.group_by("channel").agg(rule.sum() for rule in rules).sort("channel")
    return credit.drop("channel").to_numpy().T


def exact_markov(touches, order):
    """State 0 is the start. Each column of `converts` is the chance of converting without one channel."""
    place, base = pl.col("place"), touches["code"].max() + 1
    window = sum((place >= lag) * pl.col("code").shift(lag, fill_value=0) * base**lag for lag in range(order))
    steps = touches.with_columns(target=window.rank("dense").cast(pl.Int64))
    steps = steps.with_columns(source=(place > 0) * pl.col("target").shift(fill_value=0))
    states, ends = steps["target"].max() + 1, steps.filter(place == pl.col("length") - 1)
    taken = (steps["total_conversions"] + steps["total_null"]).to_numpy().astype(float)
    flows = sparse.csr_array((taken, (steps["source"], steps["target"])), (states, states))
    visits = flows.sum(axis=1) + np.bincount(ends["target"], ends["total_conversions"] + ends["total_null"], states)
    sold = np.bincount(ends["target"], ends["total_conversions"], states)
    channel = np.full(states, -1)
    channel[steps["target"]] = steps["code"]
    converts, allowed = np.zeros((states, base)), channel[:, None] != np.arange(base)
    while np.abs((moved := allowed * (sold[:, None] + flows @ converts) / visits[:, None]) - converts).max() > 1e-13:
        converts = moved
    effects = 1 - converts[0, 1:] / converts[0, 0]
    return effects / effects.sum() * sold.sum()


def references(table, orders):
    """The right answer to each task, by sorted channel."""
    frame = pl.read_parquet(table).with_columns(channel=pl.col("path").str.split(" > ")).drop("path")
    frame = frame.with_columns(length=pl.col("channel").list.len()).with_columns(place=pl.int_ranges("length"))
    touches = frame.explode("channel", "place").with_columns(code=pl.col("channel").rank("dense").cast(pl.Int64))
    return {"rules": exact_rules(touches)} | {f"markov_{order}": exact_markov(touches, order) for order in orders}


def whole_processes(file, repeats):
    def seconds(task):
        start = time.perf_counter()
        harness.measure("paths_jaxmta", file, task, repeats=1)
        return time.perf_counter() - start

    tasks = ("rules", "markov_1", "markov_3")
    return [{"task": task, "process_s": statistics.median(seconds(task) for _ in range(repeats))} for task in tasks]


def main():
    parser = journey_logs.parser(__doc__)
    parser.add_argument("--file", type=Path, help="a small path table, to time from a process's start to its exit")
    options = parser.parse_args()
    if options.file:
        return harness.show(f"Whole processes on {options.file.name}", whole_processes(options.file, options.repeats))
    size, channels, orders, repeats = (500, 4, [2], 1) if options.tiny else (1_000_000, 30, [1, 3], options.repeats)
    contenders = {"jaxmta": None} | ({"channelattribution": "channelattribution"} if options.rivals else {})
    rows = []
    with journey_logs.folder(options) as folder:
        table = path_table(folder, size, channels)
        for task in ["rules", *(f"markov_{order}" for order in orders)]:
            for name, rival in contenders.items():
                times = 1 if rival and task == "markov_3" else repeats
                run = harness.measure(f"paths_{name}", table, task, rival=rival, repeats=times)
                rows.append({"task": task, "contender": name} | run)
            if options.rivals:
                rows[-2]["times_faster"] = rows[-1]["cold_s"] / rows[-2]["cold_s"]
        right = references(table, orders)
    for row in rows:
        row["error"] = float(np.abs(row.pop("credit") / right[row["task"]] - 1).max())
    return harness.show(f"{size:,} paths, {channels} channels", rows)


if __name__ == "__main__":
    main()
