"""ESMM's rows per second beside torch-rechub, and its time to a given AUC beside tuned PyTorch.

The work is the paper's network (20 fields, embeddings of 18, towers of 200 and 80) in batches of 4,096, on 1,048,576
simulated impressions of which 15% are clicked, with 100,000 and with 2,000,000 ids. As in real logs, the fields run
from two ids to very many, here in equal ratios, and ids follow Zipf's law. `--even` gives every field as many ids,
which suits the rivals better and us worse.

Every contender gets the same index arrays and trains in float32, in stages of an eighth of the log. Only the stages
are timed. After each, CTCVR AUC is taken on other rows, against their true chances, so that no luck of labels enters.
jaxmta is timed with its sampling and batching, and PyTorch on its bare step, with batches cut beforehand.

- jaxmta does what `esmm.fit` does by default on this log: it trains on every click and 500,000 other rows a pass,
  and balances the towers' gradients. Rows per second counts the rows of the log that a stage covers. "Every row" turns
  the thinning off.
- torch-rechub runs two stages, with its trainer's Adam (less the weight decay) and with fused Adam. Its towers lose
  their batch normalisation, which the paper's do not have, and start at the base rates as ours do.
- Tuned PyTorch has one sparse table, both first layers in one product, fused Adam for the towers and a row-wise
  Adagrad written for it, at the rates that jaxmta uses. `--tune` prints other optimisers and rates beside those. It
  also runs with our thinning and balance, to show what those give.

The AUCs to reach are tuned PyTorch's after four, seven and all eight stages of its pass over the log. Thinned runs may
take ten. Cold counts building the model and compiling; warm has in place of the first stage a second run of it.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize

from benchmarks import harness
from jaxmta import metrics, simulate
from jaxmta.esmm.options import default_balance, default_keep_unclicked

FIELDS, STAGES, THINNED_STAGES, ROWS = 20, 8, 10, 2**20
TUNED = ("RowAdagrad", 0.05, 0.006)  # the embeddings' optimiser, its rate, and the towers' first rate
GRID = [TUNED, ("RowAdagrad", 0.05, 0.003), ("Adagrad", 0.05, 0.003), ("SparseAdam", 0.01, 0.003)]


def field_sizes(ids, even=False, count=FIELDS):
    """How many of the ids each field has, by name."""
    largest = optimize.brentq(lambda size: np.geomspace(2, size, count).sum() - ids, 2, ids)
    sizes = np.full(count, ids // count) if even else np.geomspace(2, largest, count).round()
    return {f"field_{number}": int(size) for number, size in enumerate(sizes)}


def true_auc(chance, score):
    """The AUC over all the labels that these chances could give."""
    return metrics.auc(np.repeat([1, 0], len(chance)), np.tile(score, 2), np.append(chance, 1 - chance))


class Work:
    """The rows in a folder, and the workers' runs on them."""

    def __init__(self, folder, fields, rows, batch_size, repeats):
        log = simulate.impressions(rows + rows // 32, fields=fields)
        ids, labels = log.table.select(*fields).to_numpy(order="c"), log.table[:rows].select("click", "conversion")
        sizes = {"sizes": list(fields.values()), "batch_size": batch_size, "stage_rows": rows // STAGES}
        sizes["balance"] = default_balance(labels["conversion"].sum() / labels["click"].sum())
        np.savez(folder / "work.npz", ids=ids[:rows], test_ids=ids[rows:], **labels.to_dict(), **sizes)
        self.folder, self.stage_rows, self.repeats = folder, rows // STAGES, repeats
        self.truth = log.truth["ctcvr"][rows:].to_numpy()
        self.kept = default_keep_unclicked(ROWS, round(ROWS * labels["click"].mean()))

    def run(self, worker, stages, kept, *settings):
        rival = None if worker == "esmm_jaxmta" else "torch"
        run = harness.measure(worker, self.folder, stages, kept, *settings, rival=rival, repeats=self.repeats)
        run["seconds"] = np.array([run[f"stage {stage}"] for stage in range(stages)])
        run["aucs"] = np.array([true_auc(self.truth, score) for score in np.load(self.folder / "predictions.npy")])
        return run | {"speed": self.stage_rows / run["seconds"][1:].mean()}


def compare(work, rivals):
    """Each contender's run, by name."""
    runs = {
        "jaxmta": work.run("esmm_jaxmta", THINNED_STAGES, work.kept),
        "jaxmta, every row": work.run("esmm_jaxmta", STAGES, 1),
    }
    if rivals:
        runs["tuned PyTorch"] = work.run("esmm_torch", STAGES, 1, *TUNED)
        runs["tuned PyTorch, thinned"] = work.run("esmm_torch", THINNED_STAGES, work.kept, *TUNED)
        runs["torch-rechub"] = work.run("esmm_rechub", 2, 1, "plain")
        runs["torch-rechub, fused Adam"] = work.run("esmm_rechub", 2, 1, "fused")
    return runs


def speeds(runs):
    for name, run in runs.items():
        yield {
            "contender": name,
            "rows/s": run["speed"],
            "jaxmta is faster by": runs["jaxmta"]["speed"] / run["speed"],
            "on every row, by": runs["jaxmta, every row"]["speed"] / run["speed"],
            "AUC, 2 stages": run["aucs"][1],
            "first stage s": run["seconds"][0],
            "import s": run["import"],
            "peak MB": run["peak_mb"],
        }


def race(runs, stages):
    """Seconds to the AUC of so many stages of tuned PyTorch, or without rivals of our own pass over every row."""
    pacer = runs.get("tuned PyTorch", runs["jaxmta, every row"])
    target = pacer["aucs"][:stages].max()

    def seconds(run):
        reached = np.flatnonzero(run["aucs"] >= target)
        later = run["seconds"][1 : reached[0] + 1].sum() if len(reached) else np.nan
        return later + np.array([run["seconds"][0], run["first again"]])

    for name, run in runs.items():
        if "first again" in run:
            (cold, warm), (cold_share, warm_share) = seconds(run), seconds(run) / seconds(pacer)
            line = {"contender": name, "AUC to reach": target, "cold s": cold, "warm s": warm}
            yield line | {"cold share": cold_share, "warm share": warm_share, "best AUC": run["aucs"].max()}


def tune(work):
    for settings in GRID:
        run = work.run("esmm_torch", STAGES, 1, *settings)
        yield {"settings": settings, "AUC halfway": run["aucs"][STAGES // 2 - 1], "best AUC": run["aucs"].max()}


def main(arguments=None):
    parser = harness.parser(__doc__)
    parser.add_argument("--even", action="store_true", help="give every field the same number of ids")
    parser.add_argument("--ids", type=int, nargs="+", help="the sizes of table to run, in place of the usual")
    parser.add_argument("--tune", action="store_true", help="print PyTorch's AUC over a grid of settings")
    options = parser.parse_args(arguments)
    tables, rows, batch_size = ([1000], 8192, 128) if options.tiny else ([100_000, 2_000_000], ROWS, 4096)
    for ids in options.ids or tables:
        with tempfile.TemporaryDirectory() as name:
            work = Work(Path(name), field_sizes(ids, options.even), rows, batch_size, options.repeats)
            if options.tune:
                harness.show(f"Tuning PyTorch at {ids:,} ids", tune(work))
                continue
            runs = compare(work, options.rivals)
        harness.show(
            f"ESMM training at {ids:,} ids; thinning keeps {work.kept:.0%} of the unclicked rows", speeds(runs)
        )
        lines = [line for stages in (STAGES // 2, STAGES - 1, STAGES) for line in race(runs, stages)]
        harness.show("Time to a CTCVR AUC, and its share of the time of the run that set it", lines)


if __name__ == "__main__":
    main()
