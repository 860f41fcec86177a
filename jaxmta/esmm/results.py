"""A fitted model, its predictions and its scores."""

import dataclasses
from typing import Unpack

import numpy as np
import polars as pl
from scipy.special import expit

from jaxmta import features, metrics, tables
from jaxmta.errors import DataError
from jaxmta.esmm import loops
from jaxmta.esmm.impressions import Impressions, Summary, read_like
from jaxmta.esmm.network import ESMM, Logits, Params
from jaxmta.records import record

_SCORES = (metrics.auc, metrics.log_loss, metrics.calibration, metrics.calibration_error)


@record("esmm.Fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """ESMM as it stood after its best epoch. `model.apply(params, encoder(source))` gives its logits.

    Attributes:
        labels: the names of the click and the conversion column.
        summary: counts of all the impressions given, those held out included.
        cut_lists: how many of them had a list longer than `max_items`.
        history: by epoch, the mean loss in training and on validation, and the AUCs on validation. Epoch 0
            predicts the base rates.
        validation: the table of `evaluate` on the validation rows, which also chose the epoch.
    """

    params: Params
    hidden: tuple[int, ...]
    encoder: features.Encoder
    labels: tuple[str, str]
    summary: Summary
    cut_lists: int
    batch_size: int
    best_epoch: int
    history: pl.DataFrame
    validation: pl.DataFrame
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [f"ESMM at epoch {self.best_epoch} of {len(self.history) - 1}, from {self.summary}"]
        return "\n".join([*lines, f"On validation: {self.validation}", *self.warnings])

    @property
    def model(self) -> ESMM:
        size, embedding_size = self.params["params"]["table"]["embedding"].shape
        return ESMM(size, embedding_size, self.hidden)

    def _logits(self, encoded: features.Encoded) -> Logits:
        return loops.score(self.model, self.params, loops.prepare(encoded))


def predict(fit: Fit, source: "tables.Source | Impressions", **options: Unpack[tables.Options]) -> pl.DataFrame:
    """For each row, in order, the chance of a click (`ctr`), of converting if clicked (`cvr`) and of both."""
    _check_fit(fit)
    if isinstance(source, Impressions):
        encoded = fit.encoder.encode(read_like(source, fit.encoder.fields, fit.labels).columns)
    else:
        encoded = fit.encoder(source, **options)
    fit.encoder.check_seen(encoded)
    return pl.DataFrame(_probabilities(fit._logits(encoded)))


def evaluate(fit: Fit, source: "tables.Source | Impressions", **options: Unpack[tables.Options]) -> pl.DataFrame:
    """AUC, log loss and calibration of `ctr` and `ctcvr` on all rows, and of `cvr` on the clicked ones.

    `calibration` is the predicted rate over the observed one. A score that the rows cannot define is null.
    """
    _check_fit(fit)
    log = read_like(source, fit.encoder.fields, fit.labels, **options)
    return score_table(fit._logits(fit.encoder.encode(log.columns)), log)


def score_table(logits: Logits, log: Impressions) -> pl.DataFrame:
    """The table of `evaluate`, from the logits of these impressions."""
    predicted = _probabilities(logits)
    tasks = {
        "ctr": (log.click, predicted["ctr"]),
        "cvr": (log.conversion[log.click], predicted["cvr"][log.click]),
        "ctcvr": (log.click & log.conversion, predicted["ctcvr"]),
    }
    rows = [
        {"task": task, "rows": len(outcome), "observed": int(outcome.sum()), "predicted": probability.sum()}
        | {score.__name__: score(outcome, probability) for score in _SCORES}
        for task, (outcome, probability) in tasks.items()
    ]
    return pl.DataFrame(rows).fill_nan(None)


def _probabilities(logits: Logits) -> dict[str, np.ndarray]:
    ctr, cvr = expit(np.array(logits, np.float64))
    return {"ctr": ctr, "cvr": cvr, "ctcvr": ctr * cvr}


def _check_fit(fit: Fit) -> None:
    if not isinstance(fit, Fit):
        raise DataError(f"a {type(fit).__name__} is not an ESMM fit. Pass what esmm.fit returns, then the rows.")
