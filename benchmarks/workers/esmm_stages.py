"""The stages that every ESMM contender trains in, and what it reports of them."""

import ctypes
import sys
from pathlib import Path

import numpy as np
from stopwatch import report, timed


def keep_freed_memory():
    """For PyTorch, which otherwise spends up to a quarter of a step on faulting its arrays in again."""
    if sys.platform == "linux":
        for threshold, size in ((-1, 2**30), (-3, 2**25)):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD
            ctypes.CDLL(None).mallopt(threshold, size)


class Stages:
    """The work, from the arguments: a folder, the number of stages, the share of unclicked rows, and settings."""

    def __init__(self):
        folder, count, kept, *self.settings = sys.argv[1:]
        self.folder, self.count, self.kept = Path(folder), int(count), float(kept)
        self.work = dict(np.load(self.folder / "work.npz"))
        self.batch_size, self.offsets = int(self.work["batch_size"]), np.cumsum([0, *self.work["sizes"]])
        self.click, self.conversion = self.work["click"] > 0, self.work["conversion"] > 0
        self.base_rates = self.click.mean(), self.conversion.sum() / self.click.sum()

    def rows(self, stage):
        """The shuffled rows that a stage trains on. Those of the same stage are the same for everyone."""
        random, length = np.random.default_rng(stage), int(self.work["stage_rows"])
        rows = stage * length % len(self.click) + random.permutation(length)
        return rows[self.click[rows] | (random.random(length) < self.kept)]

    def run(self, build, prepare, train, predict, again=True):
        """Time `train(model, prepare(stage))`, which returns the model, and keep its predictions after each stage."""
        predictions, model = [], None
        for stage in range(self.count):
            prepared = prepare(stage)
            with timed(f"stage {stage}"):
                model = train(build() if model is None else model, prepared)
            predictions.append(predict(model))
        np.save(self.folder / "predictions.npy", predictions)
        if again:
            model, prepared = None, prepare(0)
            with timed("first again"):
                train(build(), prepared)
        report()
