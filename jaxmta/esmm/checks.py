"""What `fit` refuses, and what it warns of."""

import flax.errors
import jax
import numpy as np
import polars as pl

from jaxmta.errors import DataError, check_count
from jaxmta.esmm import scoring
from jaxmta.esmm.dataset import Dataset
from jaxmta.esmm.impressions import Impressions, Piece
from jaxmta.esmm.network import ESMM
from jaxmta.esmm.options import Network, Training
from jaxmta.features import Encoded

_LEAST_ROWS = 20
_FEW_CONVERSIONS = 50
_TELLING_REPEATS = 20
_MOST_NUMBERS = 2**31
_LARGE_LAST_GAIN = 0.05
_LUCKY_GAIN = 2.0  # in the validation rows' summed loss


def check_options(epochs: int, batch_size: int | None, network: Network, training: Training) -> None:
    """Refuse options that make no training."""
    check_count("epochs", epochs)
    if batch_size is not None:
        check_count("batch_size", batch_size, most=2**20)
    for name, value, kind in (("network", network, Network), ("training", training, Training)):
        if not isinstance(value, kind):
            raise DataError(f"{name}={value!r} must be an esmm.{kind.__name__}(...).")


def check_outcomes(log: Impressions) -> None:
    """Refuse a log in which either step of the funnel always goes the same way."""
    if not isinstance(log, Impressions):
        raise DataError(f"a {type(log).__name__} cannot be fitted. Pass what esmm.read returns.")
    summary, (click, conversion, weight) = log.summary, log.labels
    if len(log) < _LEAST_ROWS:
        raise DataError(f"{len(log)} impressions are too few to fit. Give at least {_LEAST_ROWS}.")
    if summary.clicks in (0, len(log)):
        raise DataError(
            f"column {click!r} marks {summary.clicks:,} of {len(log):,} impressions as clicked. "
            "ESMM needs both kinds: give it every impression, clicked or not."
        )
    if summary.conversions in (0, summary.clicks):
        raise DataError(
            f"column {conversion!r} marks {summary.conversions:,} of {summary.clicks:,} clicks as converted. "
            "ESMM needs both kinds: check the column, or give it a longer log."
        )
    if not log.totals.all():
        kind = ("without a click", "with a click alone", "with a conversion")[log.totals.argmin()]
        raise DataError(f"column {weight!r} gives every row {kind} a weight of 0. ESMM needs some of each kind.")
    if weight is not None and _is_merged(log.pieces[0]):
        raise DataError(
            f"column {weight!r} seems to count merged impressions: rows share their features, but never their outcome "
            "too. Holding one out for validation would lose that outcome for those features. "
            "Repeat each row as often as it counts, and leave weight out."
        )


def _is_merged(piece: Piece) -> bool:
    """Among impressions with the same features, a third of the pairs or more have the same outcome too."""
    columns = piece.columns
    lists = (np.bincount(column.owners(), column.items.codes) for column in columns.lists)
    rows = pl.DataFrame([*(column.codes for column in columns.categories), *columns.numbers, *lists], orient="col")
    return rows.n_unique() <= len(rows) - _TELLING_REPEATS and rows.with_columns(stage=piece.stages()).is_unique().all()


def check_network(model: ESMM, data: Dataset, batch_size: int) -> None:
    """Refuse a table, or a batch's layers, of over 8 GiB, and a user's module that cannot be trained."""
    if model.size * model.embedding_size > _MOST_NUMBERS:
        raise DataError(
            f"{model.size:,} embeddings of size {model.embedding_size} would take over 8 GiB. "
            "Raise min_count, set hash_buckets, or lower embedding_size."
        )
    if batch_size * (data.sample.lookups().mean() * model.embedding_size + 2 * sum(model.hidden)) > _MOST_NUMBERS:
        raise DataError(f"a batch of {batch_size:,} rows would take over 8 GiB. Lower batch_size, or set max_items.")
    if model.tower is not None or model.bottom is not None:
        _check_modules(model, data)


def _check_modules(model: ESMM, data: Dataset) -> None:
    def apply_weights_alone(features: Encoded) -> object:
        return model.apply({"params": model.init(jax.random.key(0), features)["params"]}, features)

    try:
        jax.eval_shape(apply_weights_alone, data.sample)
    except (flax.errors.FlaxError, TypeError, ValueError) as error:
        raise DataError(
            f"the tower or bottom cannot be used ({str(error).splitlines()[0]}). Each takes one array. A tower gives "
            "one logit a row, and a bottom one array or a pair. Neither may draw random numbers or keep state."
        ) from error


def doubts(log: Impressions, history: pl.DataFrame, scores: pl.DataFrame) -> list[str]:
    """The reasons not to trust a fit that has these scores on validation."""
    messages = []
    conversions, losses = log.summary.conversions, history["validation_loss"].to_numpy()
    if conversions < _FEW_CONVERSIONS:
        messages.append(
            f"only {conversions} clicks converted, which is too few to tell one impression's CVR from "
            f"another's, and leaves the mean uncertain by about {conversions**-0.5:.0%}. Fit a longer log."
        )
    elif not scores["observed"][-1]:
        messages.append(
            "no click converted in the validation rows, so nothing checked the conversion tower. "
            "Give more rows as validation, or leave that option out."
        )
    if (losses[0] - scoring.summed_loss(scores)) * scores["rows"][0] < _LUCKY_GAIN:
        messages.append(
            "the fit did no better than the base rates on validation, so it may not tell one row from another. "
            "Give more rows, or features that say more."
        )
    elif len(losses) > 2 and losses[:-1].min() - losses[-1] > _LARGE_LAST_GAIN * (losses[0] - losses.min()):
        messages.append(f"the validation loss was still falling at epoch {len(losses) - 1}, the last. Raise epochs.")
    return messages
