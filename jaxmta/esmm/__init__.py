"""Would this impression convert, if clicked? The entire-space multi-task model of Ma et al. (2018).

`read`, `fit`, `predict` and `evaluate` take tables, and a `scorer` serves a fit. `ESMM`, the losses and the
training `step` take arrays, and work under `jit`, `vmap` and `grad`.
"""

from jaxmta.esmm.ali_ccp import read_ali_ccp
from jaxmta.esmm.fitting import fit
from jaxmta.esmm.impressions import Impressions, Summary, read
from jaxmta.esmm.network import ESMM, Logits, shift_logits
from jaxmta.esmm.objective import ctcvr_logit, inverse_propensity_loss, loss
from jaxmta.esmm.options import Network, Training
from jaxmta.esmm.results import Fit, calibration, evaluate, predict
from jaxmta.esmm.serving import Probabilities, Scorer, scorer
from jaxmta.esmm.training import Batch, Objective, State, start, step
from jaxmta.features import Encoded

__all__ = [
    "ESMM",
    "Batch",
    "Encoded",
    "Fit",
    "Impressions",
    "Logits",
    "Network",
    "Objective",
    "Probabilities",
    "Scorer",
    "State",
    "Summary",
    "Training",
    "calibration",
    "ctcvr_logit",
    "evaluate",
    "fit",
    "inverse_propensity_loss",
    "loss",
    "predict",
    "read",
    "read_ali_ccp",
    "scorer",
    "shift_logits",
    "start",
    "step",
]
