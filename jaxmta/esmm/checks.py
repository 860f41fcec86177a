"""What `fit` refuses, and what it warns of."""

from collections.abc import Sequence

import optax
import polars as pl

from jaxmta.errors import DataError, check_count, check_number
from jaxmta.esmm.impressions import Impressions
from jaxmta.esmm.network import ESMM, lookups
from jaxmta.features import Encoded

_LEAST_ROWS = 20
_FEW_CONVERSIONS = 50
_MOST_NUMBERS = 2**31
_LARGE_LAST_GAIN = 0.05


def check_options(
    epochs: int,
    batch_size: int | None,
    embedding_size: int,
    hidden: Sequence[int],
    optimizer: optax.GradientTransformation,
    embedding_rate: float,
) -> None:
    """Refuse options that make no network, or no training."""
    check_count("epochs", epochs)
    if batch_size is not None:
        check_count("batch_size", batch_size, most=2**20)
    check_count("embedding_size", embedding_size, most=1024)
    if not isinstance(hidden, list | tuple) or not 0 < len(hidden) <= 16:
        raise DataError(f"hidden={hidden!r} must list the widths of 1 to 16 layers, as in hidden=(200, 80).")
    for depth, width in enumerate(hidden):
        check_count(f"hidden[{depth}]", width, most=8192)
    if not isinstance(optimizer, optax.GradientTransformation):
        raise DataError(f"optimizer={optimizer!r} must be an optax optimiser, such as optax.adam(0.001).")
    check_number("embedding_rate", embedding_rate, above=True)


def check_outcomes(log: Impressions) -> None:
    """Refuse a log in which either step of the funnel always goes the same way."""
    if not isinstance(log, Impressions):
        raise DataError(f"a {type(log).__name__} cannot be fitted. Pass what esmm.read returns.")
    summary, (click, conversion) = log.summary, log.labels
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


def check_memory(model: ESMM, features: Encoded, batch_size: int) -> None:
    """Refuse a table, or a batch's layers, of over 8 GiB."""
    if model.size * model.embedding_size > _MOST_NUMBERS:
        raise DataError(
            f"{model.size:,} embeddings of size {model.embedding_size} would take over 8 GiB. "
            "Raise min_count, set hash_buckets, or lower embedding_size."
        )
    looked_up = sum(indices.shape[1] for indices in lookups(features))
    if batch_size * (looked_up * model.embedding_size + 2 * sum(model.hidden)) > _MOST_NUMBERS:
        raise DataError(f"a batch of {batch_size:,} rows would take over 8 GiB. Lower batch_size, or set max_items.")


def doubts(log: Impressions, held_out: Impressions, history: pl.DataFrame, best_epoch: int) -> list[str]:
    """The reasons not to trust a fit."""
    messages = []
    conversions, losses = log.summary.conversions, history["validation_loss"].to_numpy()
    if conversions < _FEW_CONVERSIONS:
        messages.append(
            f"only {conversions} clicks converted, which is too few to tell one impression's CVR from "
            f"another's, and leaves the mean uncertain by about {conversions**-0.5:.0%}. Fit a longer log."
        )
    elif not held_out.summary.conversions:
        messages.append(
            "no click converted in the validation rows, so nothing checked the conversion tower. "
            "Give more rows as validation, or leave that option out."
        )
    if best_epoch == 0:
        messages.append(
            "no epoch beat the base rates on validation, so the fit predicts those for every row. "
            "Give more rows, or features that say more."
        )
    elif 1 < best_epoch == len(losses) - 1 and losses[-2] - losses[-1] > _LARGE_LAST_GAIN * (losses[0] - losses[-1]):
        messages.append(f"the validation loss was still falling at epoch {best_epoch}, the last. Raise epochs.")
    return messages
