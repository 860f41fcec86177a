"""What `fit` refuses."""

import flax.errors
import jax
import numpy as np
import polars as pl

from jaxmta.errors import DataError, check_count
from jaxmta.esmm.dataset import Dataset
from jaxmta.esmm.impressions import Impressions, Piece
from jaxmta.esmm.network import ESMM
from jaxmta.esmm.options import Network, Training
from jaxmta.features import Encoded, Encoder

_LEAST_ROWS = 20
_TELLING_REPEATS = 20
_MOST_NUMBERS = 2**31


def check_options(epochs: int, batch_size: int | None, network: Network, training: Training) -> None:
    """Refuse options that make no training."""
    check_count("epochs", epochs)
    if batch_size is not None:
        check_count("batch_size", batch_size, most=2**20)
    for name, value, kind in (("network", network, Network), ("training", training, Training)):
        if not isinstance(value, kind):
            raise DataError(f"{name}={value!r} must be an esmm.{kind.__name__}(...).")


def check_encoder(encoder: Encoder, log: Impressions, options: dict[str, object]) -> None:
    """Refuse a given encoder of other fields, or one beside `options` for learning one."""
    if not isinstance(encoder, Encoder) or encoder.fields != log.fields:
        raise DataError(f"encoder={encoder!r} must be the `encoder` of a fit to impressions with {log.fields}.")
    if options:
        raise DataError(f"a given encoder has its own {next(iter(options))}. Leave out one of the two.")


def check_outcomes(log: Impressions) -> None:
    """Refuse a log in which either step of the funnel always goes the same way."""
    summary, (click, conversion, weight, _) = log.summary, log.labels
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
    if (
        batch_size * (data.sample.features.lookups().mean() * model.embedding_size + 2 * sum(model.hidden))
        > _MOST_NUMBERS
    ):
        raise DataError(f"a batch of {batch_size:,} rows would take over 8 GiB. Lower batch_size, or set max_items.")
    if model.tower is not None or model.bottom is not None:
        _check_modules(model, data)


def _check_modules(model: ESMM, data: Dataset) -> None:
    def apply_weights_alone(features: Encoded) -> object:
        return model.apply({"params": model.init(jax.random.key(0), features)["params"]}, features)

    try:
        jax.eval_shape(apply_weights_alone, data.sample.features)
    except (flax.errors.FlaxError, TypeError, ValueError) as error:
        raise DataError(
            f"the tower or bottom cannot be used ({str(error).splitlines()[0]}). Each takes one array. A tower gives "
            "one logit a row, and a bottom one array or a pair. Neither may draw random numbers or keep state."
        ) from error
