"""ESMM from four shards, with lists, thinning, several windows and a batch that 3 and 4 do not divide."""

import jax
import numpy as np
import pytest

import jaxmta
from jaxmta import esmm, simulate
from jaxmta.esmm import blocks

TOLERANCE, ACROSS_PROCESSES = {"rtol": 1e-4, "atol": 1e-6}, True


def run(mesh, folder):
    jax.config.update("jax_disable_most_optimizations", True)  # the programs do little work
    try:
        return fit_and_resume(mesh, folder)
    finally:
        jax.config.update("jax_disable_most_optimizations", False)


def fit_and_resume(mesh, folder):
    table = simulate.impressions(5000, fields={"device": 3, "site": 300}, conversion_rate=0.3).table
    files = [folder / f"{number}.parquet" for number in range(4)]
    for path, shard in zip(files, table.sort("site").iter_slices(1400), strict=True):
        shard.write_parquet(path)
    features = {"categorical": ["device", "site"], "numeric": "price", "lists": "interests"}
    log = esmm.read(jaxmta.own(files, mesh), click="click", conversion="conversion", **features)
    options = {
        "batch_size": 331,
        "network": esmm.Network(4, (8,), linear=True),
        "training": esmm.Training(keep_unclicked=0.8),
        "checkpoint": folder / "state",
        "mesh": mesh,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "WINDOW", 2**13)
        esmm.fit(log, epochs=1, **options)
        with pytest.warns(jaxmta.FitWarning, match="still falling"):
            fit = esmm.fit(log, epochs=2, **options)  # which goes on from the checkpoint
    assert (fit.summary.impressions, fit.best_epoch) == (5000, 2)
    return {
        "embeddings": fit.params["params"]["table"]["embedding"][:, :4],
        "losses": fit.history[1:].select("training_loss", "validation_loss").to_numpy(),
        "predictions": np.array(esmm.predict(fit, table[:100])),
    }
