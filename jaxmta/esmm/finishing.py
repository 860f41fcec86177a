"""From the weights as an epoch leaves them to weights that are fit to predict with."""

import itertools

import jax
import numpy as np
from scipy.special import expit

from jaxmta import features, metrics
from jaxmta.esmm import scoring
from jaxmta.esmm.dataset import Dataset
from jaxmta.esmm.network import ESMM, Params

_ROWS_OF_THE_AVERAGE = 100


def copy_to_host(params: Params, encoder: features.Encoder) -> Params:
    """A NumPy copy of the weights, without the table's padding, and with a sound row for unseen ids.

    They land on their field's first row, which only rare ids teach, and a field may have none. So that row is
    averaged with the field's mean embedding, which counts as much as a hundred impressions of rare ids.
    """
    towers = dict(params["params"])
    table = np.asarray(towers.pop("table")["embedding"])[: encoder.size].copy()
    counts = encoder.counts.astype(table.dtype)
    for name, (first, end) in zip(encoder.names, itertools.pairwise(encoder.offsets), strict=True):
        if name not in encoder.fields.numeric:
            mean = (counts[first:end] / counts[first:end].sum()) @ table[first:end]
            share = _ROWS_OF_THE_AVERAGE / (_ROWS_OF_THE_AVERAGE + counts[first])
            table[first] += share * (mean - table[first])
    return {"params": {"table": {"embedding": table}, **jax.tree.map(np.array, towers)}}


def calibrate(model: ESMM, params: Params, data: Dataset) -> Params:
    """The weights, shifted so that they predict the log's CTR and CVR over a sample of its rows.

    Stochastic steps leave the mean prediction astray by up to a fifth where clicks are few. The sample's own
    labels are not used, so its luck in clicks does not matter.
    """
    ctr, cvr = scoring.score(model, params, data.sample.features)
    ctr_shift = metrics.calibrating_shift(ctr, data.base_rates[0])
    cvr_shift = metrics.calibrating_shift(cvr, data.base_rates[1], weights=expit(ctr + ctr_shift) * data.sample.seen)
    shifts = np.array([ctr_shift, cvr_shift], np.float32)
    return {"params": params["params"] | {"bias": params["params"]["bias"] + shifts}}
