"""Fitting ESMM to impressions, until the validation loss stops falling."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
import optax
import polars as pl

from jaxmta import features, keys, padding, progress, tables
from jaxmta.errors import warn
from jaxmta.esmm import checks, finishing, loops
from jaxmta.esmm.folding import plan_folding
from jaxmta.esmm.impressions import Impressions, read_like
from jaxmta.esmm.network import ESMM, Params
from jaxmta.esmm.results import Fit, score_table
from jaxmta.esmm.training import EMBEDDING_RATE, Batch

_PATIENCE = 2
_MOST_HELD_OUT = 500_000
_CALIBRATION_ROWS = 32_768


class _Best(NamedTuple):
    epoch: int
    loss: float
    params: Params
    scores: pl.DataFrame


def fit(
    impressions: Impressions,
    *,
    epochs: int = 10,
    batch_size: int | None = None,
    validation: "tables.Source | Impressions | None" = None,
    embedding_size: int = 18,
    hidden: Sequence[int] = (200, 80),
    optimizer: optax.GradientTransformation = loops.OPTIMIZER,
    embedding_rate: float = EMBEDDING_RATE,
    min_count: int = 2,
    hash_buckets: int | None = None,
    max_items: int | None = None,
    key: keys.Key = 0,
) -> Fit:
    """Train ESMM, and keep the epoch with the least validation loss.

    Args:
        epochs: the most passes over the rows. Training stops after two that bring no gain.
        batch_size: by default the power of two nearest to 1% of the rows, from 64 to 4,096.
        validation: other rows with the same columns. Without them, a tenth of `impressions` is held out.
        embedding_size, hidden: the length of an embedding, and the widths of each tower's layers.
        optimizer: for the towers.
        embedding_rate: the learning rate of the embeddings' row-wise Adagrad.
        min_count: an id seen less often shares one embedding with the ids never seen.
        hash_buckets: hash each field's ids into this many buckets, in place of keeping a vocabulary.
        max_items: if given, a longer list is cut to its last items, here and in every prediction.
    """
    checks.check_options(epochs, batch_size, embedding_size, hidden, optimizer, embedding_rate)
    checks.check_outcomes(impressions)
    random = keys.generator(key)
    training, held_out = _split(impressions, validation, random)
    encoder = features.learn(training.columns, min_count=min_count, hash_buckets=hash_buckets, max_items=max_items)
    model = ESMM(padding.bucket(encoder.size, least=4096), int(embedding_size), tuple(map(int, hidden)))
    batch_size = int(batch_size or 2 ** np.clip(np.round(np.log2(len(training) / 100)), 6, 12))
    encoded = loops.prepare(encoder.encode(training.columns))
    data = Batch(encoded, training.click, training.conversion, np.ones(len(training), np.float32))
    checks.check_memory(model, encoded, batch_size)
    folding = plan_folding(encoder.offsets[: encoded.indices.shape[1] + 1], batch_size)
    trainer = loops.Trainer(model, batch_size, optimizer, float(embedding_rate), folding)
    trained = _epochs(trainer, encoder, data, _base_rates(impressions), epochs, keys.as_key(key), random)
    with jax.enable_x64(False):
        best, history = _stop_early(model, trained, encoder, held_out)
    messages = checks.doubts(impressions, held_out, history, best.epoch)
    for message in messages:
        warn(message)
    return Fit(
        params=best.params,
        hidden=model.hidden,
        encoder=encoder,
        labels=impressions.labels,
        summary=impressions.summary,
        cut_lists=0 if max_items is None else impressions.columns.longer_than(max_items),
        batch_size=batch_size,
        best_epoch=best.epoch,
        history=history,
        validation=best.scores,
        warnings=(*impressions.warnings, *messages),
    )


def _split(
    log: Impressions, validation: "tables.Source | Impressions | None", random: np.random.Generator
) -> tuple[Impressions, Impressions]:
    """Training and validation rows. Rows held out have their fair share of clicks and of conversions."""
    if validation is not None:
        return log, read_like(validation, log.columns.fields, log.labels)
    shuffled = random.permutation(len(log))
    stages = log.click.astype(np.int8) + (log.click & log.conversion)
    stride = max(10, -(-len(log) // _MOST_HELD_OUT))
    held = np.zeros(len(log), bool)
    held[shuffled[np.argsort(stages[shuffled], kind="stable")][stride // 2 :: stride]] = True
    return log.take(~held), log.take(held)


def _base_rates(log: Impressions) -> tuple[float, float]:
    summary = log.summary
    return summary.clicks / summary.impressions, summary.conversions / summary.clicks


def _epochs(
    trainer: loops.Trainer,
    encoder: features.Encoder,
    data: Batch,
    base_rates: tuple[float, float],
    epochs: int,
    key: jax.Array,
    random: np.random.Generator,
) -> Iterator[tuple[Params, float | None]]:
    """The weights at the start, then after each epoch with its loss."""
    rows = len(data.features.indices)
    sample = loops.take(data.features, random.permutation(rows)[:_CALIBRATION_ROWS])
    state = trainer.start(key, data.features, base_rates)
    yield finishing.copy_to_host(state.params, encoder), None
    for epoch in range(1, epochs + 1):
        with progress.bar(f"ESMM, epoch {epoch} of at most {epochs}", rows, "row") as bar:
            state, loss = trainer.epoch(state, data, random.permutation(rows), bar.update)
        params = finishing.copy_to_host(state.params, encoder)
        yield finishing.calibrate(trainer.model, params, sample, base_rates), loss


def _stop_early(
    model: ESMM,
    epochs: Iterator[tuple[Params, float | None]],
    encoder: features.Encoder,
    held_out: Impressions,
) -> tuple[_Best, pl.DataFrame]:
    """The best of the epochs on validation, and the history of all that ran."""
    encoded = loops.prepare(encoder.encode(held_out.columns))
    history = []
    best = _Best(0, np.inf, {}, pl.DataFrame())
    for epoch, (params, training_loss) in enumerate(epochs):
        logits = loops.score(model, params, encoded)
        scores = score_table(logits, held_out)
        loss = float(scores.filter(pl.col("task") != "cvr")["log_loss"].sum())
        aucs = {f"{task}_auc": auc for task, auc in scores.select("task", "auc").rows()}
        history.append({"epoch": epoch, "training_loss": training_loss, "validation_loss": loss, **aucs})
        if loss < best.loss:
            best = _Best(epoch, loss, params, scores)
        elif epoch - best.epoch >= _PATIENCE:
            break
    return best, pl.DataFrame(history).with_columns(pl.exclude("epoch").cast(pl.Float64))
