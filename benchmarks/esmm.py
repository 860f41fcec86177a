"""ESMM's training speed in rows per second, beside torch-rechub, at 100,000 and 2,000,000 ids.

The work is the paper's network (20 fields, embeddings of 18, towers of 200 and 80) in batches of 4,096, on
simulated impressions. As in real logs, the fields run from two ids to very many, here in equal ratios, and
ids follow Zipf's law. `--even` gives every field as many ids, which suits torch-rechub better and us worse.

Every contender gets the same index arrays, trains on every row for two epochs in float32, and is scored on
the same other rows. Cold is building the model and the first epoch, compiling included. Warm is the second
epoch, and gives the rows per second. jaxmta is timed with its shuffling and batching; torch-rechub on its
bare step, with batches cut beforehand. Its towers lose their batch normalisation, which the paper's do not
have, and start at the base rates as ours do. It runs twice: with its trainer's Adam (less the weight decay),
and with PyTorch's fused Adam. Its embeddings learn by that Adam, and ours by row-wise Adagrad.

The last table times the front door on a Parquet file of the same rows, where the model keeps only the ids
that occur twice or more.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize

from benchmarks import harness
from jaxmta import metrics, simulate

FIELDS = 20
RIVALS = {"torch-rechub": "plain", "torch-rechub, fused Adam": "fused"}


def field_sizes(ids, even):
    """How many of the ids each field has."""
    if even:
        return np.full(FIELDS, ids // FIELDS)
    largest = optimize.brentq(lambda size: np.geomspace(2, size, FIELDS).sum() - ids, 2, ids)
    return np.geomspace(2, largest, FIELDS).round().astype(int)


def write_work(folder, sizes, rows, batch_size):
    """Write the training and test rows, and return the test rows."""
    fields = {f"field_{number}": int(size) for number, size in enumerate(sizes)}
    table = simulate.impressions(2 * rows, fields=fields).table.select(*fields, "click", "conversion")
    training, test = table[:rows], table[rows:]
    np.savez(
        folder / "work.npz",
        sizes=sizes,
        batch_size=batch_size,
        ids=training.select(*fields).to_numpy(order="c"),
        click=training["click"],
        conversion=training["conversion"],
        test_ids=test.select(*fields).to_numpy(order="c"),
    )
    training.write_parquet(folder / "training.parquet")
    test.write_parquet(folder / "test.parquet")
    return test


def accuracy(folder, test):
    """The AUCs of the predictions that the last worker left."""
    ctr, ctcvr = np.load(folder / "predictions.npy")
    return {"CTR AUC": metrics.auc(test["click"], ctr), "CTCVR AUC": metrics.auc(test["conversion"], ctcvr)}


def costs(run):
    return {
        "cold s": run["cold"],
        "warm s": run["warm"],
        "import s": run["import"],
        "peak MB": run["peak_mb"],
    }


def compare(folder, test, ids, options):
    """One row of figures a contender."""
    ours = harness.measure("esmm_jaxmta", folder, repeats=options.repeats)
    runs = {"jaxmta": (ours, accuracy(folder, test))}
    for name, adam in RIVALS.items() if options.rivals else ():
        run = harness.measure("esmm_rechub", folder, adam, rival="torch", repeats=options.repeats)
        runs[name] = (run, accuracy(folder, test))
    return [
        {"ids": f"{ids:,}", "contender": name, "rows/s": len(test) / run["warm"]}
        | {"jaxmta is faster by": None if run is ours else run["warm"] / ours["warm"]}
        | costs(run)
        | scores
        for name, (run, scores) in runs.items()
    ]


def main(arguments=None):
    parser = harness.parser(__doc__)
    parser.add_argument("--even", action="store_true", help="give every field the same number of ids")
    parser.add_argument("--ids", type=int, nargs="+", help="the sizes of table to run, in place of the usual")
    options = parser.parse_args(arguments)
    tables, rows, batch_size = ([1000], 4096, 128) if options.tiny else ([100_000, 2_000_000], 131_072, 4096)
    steps, fits = [], []
    for ids in options.ids or tables:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            test = write_work(folder, field_sizes(ids, options.even), rows, batch_size)
            steps += compare(folder, test, ids, options)
            run = harness.measure("esmm_front_door", folder, repeats=options.repeats)
            fits.append(
                {"ids": f"{ids:,}", "read s": run["read"], **costs(run), "predict s": run["predict"]}
                | accuracy(folder, test)
            )
    harness.show(f"ESMM training: {FIELDS} fields, {rows:,} rows an epoch, batches of {batch_size:,}", steps)
    harness.show("esmm.read, esmm.fit for two epochs with validation, and esmm.predict", fits)


if __name__ == "__main__":
    main()
