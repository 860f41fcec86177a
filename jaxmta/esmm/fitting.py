"""Fitting ESMM to impressions."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
import polars as pl

from jaxmta import features, keys, padding, processes, tables
from jaxmta.errors import warn
from jaxmta.esmm import blending, blocks, checkpoints, checks, dataset, judging, pooling
from jaxmta.esmm.doubts import doubts
from jaxmta.esmm.epochs import Run
from jaxmta.esmm.folding import plan_folding
from jaxmta.esmm.impressions import Impressions
from jaxmta.esmm.loops import Trainer
from jaxmta.esmm.options import Network, Training, default_balance, default_batch_size, default_keep_unclicked
from jaxmta.esmm.results import Fit
from jaxmta.esmm.training import Objective

_MOST_PROPENSITY_WEIGHT = 10  # times that of a row with the log's mean CTR
_NETWORK, _TRAINING = Network(), Training()


def fit(
    impressions: Impressions,
    *,
    epochs: int = 10,
    batch_size: int | None = None,
    validation: "tables.Source | Impressions | None" = None,
    network: Network = _NETWORK,
    training: Training = _TRAINING,
    min_count: int | None = None,
    hash_buckets: int | None = None,
    max_items: int | None = None,
    encoder: features.Encoder | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    mesh: processes.Mesh = None,
    key: keys.Key = 0,
) -> Fit:
    """Train ESMM, and keep the epoch with the least validation loss.

    Args:
        epochs: the most passes over the rows. Training stops after two that bring no gain.
        batch_size: by default the power of two nearest to 1% of an epoch's rows, from 64 to 4,096.
        validation: other rows with the same columns. Without them, a tenth of `impressions` is held out.
        min_count: an id seen less often shares one embedding with the ids never seen. By default it is 2.
        hash_buckets: hash each field's ids into this many buckets, in place of keeping a vocabulary.
        max_items: if given, a longer list is cut to its last items, here and in every prediction.
        encoder: an earlier fit's, to use its vocabularies and scales in place of learning new ones.
        checkpoint: a file to keep the training's state in. If it exists, the same call goes on from there, and
            ends with the weights of a run that was never stopped.
        mesh: devices that share the rows of each batch. Where they span processes, each passes its own impressions
            and validation rows, and all get the fit of one process that read them all, in the processes' order.
    """
    checks.check_options(epochs, batch_size, network, training)
    pooled, seed = pooling.pool(impressions, mesh), int(keys.generator(key).integers(2**63))
    learn = _learner(pooled, encoder, min_count=min_count, hash_buckets=hash_buckets, max_items=max_items)
    processes.together(lambda: checks.check_outcomes(pooled.log), mesh)
    processes.together(lambda: checkpoints.check_path(checkpoint), mesh)
    given = [option is not None for option in (validation, encoder, checkpoint)]
    processes.check_same("their options", (seed, epochs, network.linear, given), mesh)
    data = dataset.prepare(pooled, validation, learn, seed)
    network = dataclasses.replace(network, linear=_blends(network, training, data))
    trainer = _trainer(pooled, data, network, training, batch_size)
    with jax.enable_x64(False):
        checks.check_network(trainer.model, data, trainer.batch_size)
        run = Run(trainer, data, checkpoints.Keeper(checkpoint, _describe(trainer, data, seed), mesh), epochs, seed)
        return _result(pooled.log, network, run, run.train(trainer.start(seed, data.sample.features, data.base_rates)))


def _result(log: Impressions, network: Network, run: Run, done: checkpoints.Progress) -> Fit:
    """The best epoch, blended with the regressions if the network is to be, and its evidence."""
    assert done.best_scored is not None
    trainer, data, params, shares, scored = run.trainer, run.data, done.best_params, np.zeros(2), done.best_scored
    if network.linear:
        params, shares, scored = blending.blend(trainer.model, params, scored, data)
    history = pl.DataFrame(done.history).with_columns(pl.exclude("epoch").cast(pl.Float64))
    scores = judging.score_table(scored)
    messages = doubts(log, history, scores)
    warn(*messages)
    return Fit(
        params=params,
        network=network,
        encoder=data.encoder,
        labels=log.labels,
        summary=log.summary,
        cut_lists=data.cut_lists,
        batch_size=trainer.batch_size,
        keep_unclicked=trainer.kept,
        linear_share={"ctr": float(shares[0]), "cvr": float(shares[1])},
        best_epoch=done.best_epoch,
        history=history,
        validation=scores,
        calibration=judging.calibration_table(scored),
        warnings=(*log.warnings, *messages),
    )


def _learner(
    pooled: pooling.Pooled, encoder: features.Encoder | None, **options: Any
) -> Callable[[Iterable[features.Columns]], features.Encoder]:
    """What gives the encoder, from the training rows."""
    options = {name: value for name, value in options.items() if value is not None}
    if encoder is None:
        return functools.partial(features.learn, mesh=pooled.mesh, **options)
    checks.check_encoder(encoder, pooled.log, options)
    processes.check_same("the encoder", processes.digest([encoder.counts]), pooled.mesh)
    return lambda _: encoder


def _blends(network: Network, training: Training, data: dataset.Dataset) -> bool:
    if network.linear is not None:
        return network.linear
    return network.is_built_in and not training.inverse_propensity and data.training.window_count == 1


def _trainer(
    pooled: pooling.Pooled, data: dataset.Dataset, network: Network, training: Training, batch_size: int | None
) -> Trainer:
    log, mesh = pooled.log, pooled.mesh
    kept = training.keep_unclicked or default_keep_unclicked(len(log), log.summary.clicks)
    rows = data.training.rows * (kept + (1 - kept) * log.summary.clicks / len(log))
    batch_size = int(batch_size or default_batch_size(rows))
    model = network.module(padding.bucket(data.encoder.size, least=4096)).clone(linear=False)
    balance = training.balance or default_balance(log.totals[2] / log.totals[1:].sum())
    max_weight = _MOST_PROPENSITY_WEIGHT / data.base_rates[0]
    objective = Objective(*map(float, (kept, training.inverse_propensity, max_weight, balance)))
    offsets = data.encoder.offsets[: data.sample.features.indices.shape[1] + 1]
    folding = plan_folding(offsets, batch_size // (1 if mesh is None else mesh.size)) if network.is_built_in else None
    return Trainer(model, batch_size, training.optimizer, float(training.embedding_rate), objective, folding, mesh)


def _describe(trainer: Trainer, data: dataset.Dataset, seed: int) -> dict[str, object]:
    """What a checkpoint must share with the fit that resumes it."""
    return {
        "key": seed,
        "log, validation or encoding of the features": blocks.checksum(data.validation, data.training.checksum),
        "keep_unclicked": trainer.kept,
        "batch_size": trainer.batch_size,
        "embedding_size": trainer.model.embedding_size,
        "embedding_rate": trainer.embedding_rate,
        "inverse_propensity": trainer.objective.inverse_propensity,
        "balance": f"{trainer.objective.balance:.6g}",
    }
