"""The tables that judge a model's logits by what happened."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import metrics
from jaxmta.esmm.network import ESMM, Params
from jaxmta.esmm.scoring import probabilities, score
from jaxmta.esmm.training import Batch
from jaxmta.records import record

_METRICS = (metrics.auc, metrics.log_loss, metrics.calibration, metrics.calibration_error)


@record("esmm.Scored")
class Scored(NamedTuple):
    """Impressions' two rows of logits, and their labels. `seen` is as in `Batch`."""

    logits: np.ndarray
    click: np.ndarray
    conversion: np.ndarray
    weight: np.ndarray
    seen: np.ndarray

    def tasks(self) -> Iterator[tuple[str, np.ndarray | slice, np.ndarray, np.ndarray, np.ndarray]]:
        """Each task's name and rows; and on those, what has been seen, its predicted chance, and the weights."""
        for task, predicted in probabilities(self.logits).items():
            rows = self.click if task == "cvr" else slice(None)
            outcome, predicted = (self.click, predicted) if task == "ctr" else (self.conversion, predicted * self.seen)
            yield task, rows, outcome[rows], predicted[rows], self.weight[rows]


def score_batches(model: ESMM, params: Params, batches: Iterable[Batch]) -> Scored:
    """Score batches one at a time, keeping only their logits and labels."""
    parts = [Scored(score(model, params, batch.features), *batch[1:4], batch.seen) for batch in batches]
    return Scored(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


def score_table(scored: Scored, users: np.ndarray | None = None) -> pl.DataFrame:
    """The table of `evaluate`. `users` numbers each row's user, with 0 for none."""
    table = []
    for task, rows, outcome, predicted, weight in scored.tasks():
        line = {"task": task, "rows": len(outcome), "observed": weight[outcome].sum(), "predicted": predicted @ weight}
        line |= {metric.__name__: metric(outcome, predicted, weight) for metric in _METRICS}
        if users is not None:
            line |= _by_user(outcome, predicted, weight * (users[rows] != 0), users[rows])
        table.append(line)
    return pl.DataFrame(table).fill_nan(None)


def calibration_table(scored: Scored) -> pl.DataFrame:
    """The table of `calibration`."""
    bins = {task: pl.DataFrame(metrics.calibration_bins(*rest)._asdict()) for task, _, *rest in scored.tasks()}
    return pl.concat(table.select(pl.repeat(task, pl.len()).alias("task"), pl.all()) for task, table in bins.items())


def summed_loss(table: pl.DataFrame) -> float:
    """The mean of ESMM's loss, from a table of scores."""
    return float(table.filter(pl.col("task") != "cvr")["log_loss"].sum())


def _by_user(outcome: np.ndarray, predicted: np.ndarray, weight: np.ndarray, users: np.ndarray) -> dict[str, float]:
    mixed = np.intersect1d(users[outcome & (weight > 0)], users[~outcome & (weight > 0)])
    return {"grouped_auc": metrics.grouped_auc(outcome, predicted, users, weight), "users": len(mixed)}
