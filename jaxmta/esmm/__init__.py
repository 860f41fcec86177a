"""Would this impression convert, if clicked? The entire-space multi-task model of Ma et al. (2018).

`read`, `fit`, `predict` and `evaluate` take tables. `ESMM`, `loss` and the training `step` take arrays, and
work under `jit`, `vmap` and `grad`.
"""

from jaxmta.esmm.fitting import fit
from jaxmta.esmm.impressions import Impressions, Summary, read
from jaxmta.esmm.network import ESMM, Logits, shift_logits
from jaxmta.esmm.objective import ctcvr_logit, loss
from jaxmta.esmm.results import Fit, evaluate, predict
from jaxmta.esmm.training import Batch, State, start, step
from jaxmta.features import Encoded

__all__ = [
    "ESMM",
    "Batch",
    "Encoded",
    "Fit",
    "Impressions",
    "Logits",
    "State",
    "Summary",
    "ctcvr_logit",
    "evaluate",
    "fit",
    "loss",
    "predict",
    "read",
    "shift_logits",
    "start",
    "step",
]
