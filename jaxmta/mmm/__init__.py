"""A Bayesian media mix model (Jin et al. 2017): what each channel returned, from spend and a KPI by period."""

from jaxmta.mmm.data import Data, read
from jaxmta.mmm.density import Problem, constrain, log_density, numpyro_model
from jaxmta.mmm.design import prepare
from jaxmta.mmm.diagnosis import Diagnosis, diagnose
from jaxmta.mmm.effects import Curve, Shape, incremental, response
from jaxmta.mmm.fitting import Fit, fit
from jaxmta.mmm.model import Model, Part, preset
from jaxmta.mmm.prediction import contributions, predict
from jaxmta.mmm.returns import marginal_roas, response_curves, roas
from jaxmta.mmm.sampler import Samples, sample
from jaxmta.mmm.transforms import carryover, delayed, geometric, hill, power

__all__ = [
    "Curve",
    "Data",
    "Diagnosis",
    "Fit",
    "Model",
    "Part",
    "Problem",
    "Samples",
    "Shape",
    "carryover",
    "constrain",
    "contributions",
    "delayed",
    "diagnose",
    "fit",
    "geometric",
    "hill",
    "incremental",
    "log_density",
    "marginal_roas",
    "numpyro_model",
    "power",
    "predict",
    "prepare",
    "preset",
    "read",
    "response",
    "response_curves",
    "roas",
    "sample",
]
