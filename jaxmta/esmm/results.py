"""A fitted model, its predictions and its scores."""

import dataclasses
from collections.abc import Iterator
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import features, tables
from jaxmta.errors import DataError
from jaxmta.esmm import judging, scoring
from jaxmta.esmm.dataset import to_batch
from jaxmta.esmm.impressions import (
    Impressions,
    Labels,
    Maturity,
    Piece,
    Summary,
    labelled_tables,
    one_name,
    open_tables,
    pieces_like,
    to_piece,
)
from jaxmta.esmm.network import ESMM, Params
from jaxmta.esmm.options import Network
from jaxmta.esmm.training import Batch
from jaxmta.features.columns import EMPTY, Categories
from jaxmta.records import record


@record("esmm.Fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """ESMM as it stood after its best epoch. `model.apply(params, encoder(source))` gives its logits.

    Attributes:
        summary: counts of all the impressions given, those held out included.
        cut_lists: how many of them had a list longer than `max_items`.
        keep_unclicked: the share of the unclicked rows that each epoch trained on.
        linear_share: how much of the `ctr` and of the `cvr` logit comes from a logistic regression.
        history: by epoch, the towers' mean loss in training and on validation, and their AUCs on validation.
            Epoch 0 is the untrained network.
        validation: the table of `evaluate` on the validation rows, which also chose the epoch and the shares.
        calibration: the table of `calibration` on those rows.
    """

    params: Params
    network: Network
    encoder: features.Encoder
    labels: Labels
    summary: Summary
    cut_lists: int
    batch_size: int
    keep_unclicked: float
    linear_share: dict[str, float]
    best_epoch: int
    history: pl.DataFrame
    validation: pl.DataFrame
    calibration: pl.DataFrame
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [f"ESMM at epoch {self.best_epoch} of {len(self.history) - 1}, from {self.summary}"]
        return "\n".join([*lines, f"On validation: {self.validation}", *self.warnings])

    @property
    def model(self) -> ESMM:
        return self.network.module(len(self.params["params"]["table"]["embedding"]))

    def maturity(self, log: Impressions) -> Maturity | None:
        """This model's `Impressions.maturity` for a log. ESMM alone knows nothing of delays."""
        return None


def predict(fit: Fit, source: "tables.Source | Impressions", **options: Unpack[tables.Options]) -> pl.DataFrame:
    """For each row, in order, the chance of a click (`ctr`), of converting if clicked (`cvr`) and of both."""
    check_fit(fit)
    encoder, logits, unseen = fit.encoder, [], set(fit.encoder.names)
    if isinstance(source, Impressions):
        parts = (piece.columns for piece in pieces_like(source, encoder.fields, fit.labels))
    else:
        parts = (features.read(table, encoder.fields) for table in open_tables(source, encoder.fields, **options))
    for encoded in map(encoder.encode, parts):
        logits.append(scoring.score(fit.model, fit.params, encoded))
        unseen &= encoder.unseen(encoded)
    predictions = pl.DataFrame(scoring.probabilities(np.hstack(logits)))
    encoder.warn_unseen(unseen, len(predictions))
    return predictions


def evaluate(
    fit: Fit, source: "tables.Source | Impressions", *, user: str | None = None, **options: Unpack[tables.Options]
) -> pl.DataFrame:
    """AUC, log loss and calibration of `ctr` and `ctcvr` on all rows, and of `cvr` on the clicked ones.

    `calibration` is the predicted rate over the observed one. A score that the rows cannot define is null. If the
    fit had weights and the source has their column, every score is weighted.

    Args:
        user: a column of user ids. It adds `grouped_auc`, the mean of each user's own AUC weighted by their rows,
            and `users`, the number who have both outcomes and so an AUC. Rows with an empty id are nobody's.
    """
    return judging.score_table(*_scored(fit, source, user, **options))


def calibration(
    fit: Fit, source: "tables.Source | Impressions | None" = None, **options: Unpack[tables.Options]
) -> pl.DataFrame:
    """The predicted beside the observed rate, for each `task` of `evaluate`, in up to ten quantile bins.

    Without a source it is that of the fit's validation rows. `share` is the bin's part of the task's weight, and `low`
    to `high` is a 90% interval of the `observed` rate.
    """
    check_fit(fit)
    return fit.calibration if source is None else judging.calibration_table(_scored(fit, source, None, **options)[0])


def _scored(
    fit: Fit, source: "tables.Source | Impressions", user: str | None, **options: Unpack[tables.Options]
) -> tuple[judging.Scored, np.ndarray | None]:
    """The rows' logits and labels, and a number for each one's user if a column is named."""
    check_fit(fit)
    users: list[np.ndarray] = []
    maturity = fit.maturity(source) if isinstance(source, Impressions) else None

    def batches() -> Iterator[Batch]:
        for piece, ids in _with_users(fit, source, user, **options):
            if ids is not None:
                users.append((ids.levels.hash().to_numpy() * (ids.levels != EMPTY).to_numpy())[ids.codes])
            yield to_batch(fit.encoder, piece, maturity)

    scored = judging.score_batches(fit.model, fit.params, batches())
    return scored, np.concatenate(users) if users else None


def check_fit(fit: Fit) -> None:
    if not isinstance(fit, Fit):
        raise DataError(f"a {type(fit).__name__} is not an ESMM fit. Pass what esmm.fit returns, then the rows.")


def _with_users(
    fit: Fit, source: "tables.Source | Impressions", user: str | None, **options: Unpack[tables.Options]
) -> Iterator[tuple[Piece, Categories | None]]:
    """The source's pieces, each with its users' ids if a column is named."""
    fields, labels = fit.encoder.fields, fit.labels
    if user is None or user in fields.categorical:
        for piece in pieces_like(source, fields, labels, **options):
            yield piece, None if user is None else piece.columns.categories[fields.categorical.index(user)]
    elif isinstance(source, Impressions):
        raise DataError(
            f"user={user!r} is not a categorical feature, so esmm.read kept no such column. Pass the table."
        )
    else:
        for table in labelled_tables(source, fields, labels, one_name(user, "user"), **options):
            yield to_piece(table, fields, labels), features.read(table, features.Fields((user,))).categories[0]
