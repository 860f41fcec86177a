"""A Bayesian media mix model (Jin et al. 2017): what each channel returned, from spend and a KPI by period."""

from jaxmta.mmm.axes import coordinates
from jaxmta.mmm.comparison import compare_roas
from jaxmta.mmm.data import Data
from jaxmta.mmm.decomposition import contribution_totals, contributions
from jaxmta.mmm.density import constrain, log_density, numpyro_model
from jaxmta.mmm.design import prepare
from jaxmta.mmm.diagnosis import Diagnosis, diagnose
from jaxmta.mmm.effects import incremental, response
from jaxmta.mmm.export import to_datatree
from jaxmta.mmm.fitting import Fit, fit
from jaxmta.mmm.frequency import best_frequency
from jaxmta.mmm.lift import LiftTest
from jaxmta.mmm.lingering import carryover_curves, half_lives
from jaxmta.mmm.model import Model
from jaxmta.mmm.parts import Part
from jaxmta.mmm.prediction import predict, prior_predictive, what_if
from jaxmta.mmm.presets import preset
from jaxmta.mmm.problem import Problem
from jaxmta.mmm.reading import read
from jaxmta.mmm.returns import cost_per_unit, marginal_roas, response_curves, roas
from jaxmta.mmm.sampler import Samples, sample
from jaxmta.mmm.shapes import Curve, Shape
from jaxmta.mmm.transforms import carryover, delayed, geometric, hill, knee, logistic, michaelis_menten, power, weibull
from jaxmta.mmm.validation import Validation, compare_models, validate

__all__ = [
    "Curve",
    "Data",
    "Diagnosis",
    "Fit",
    "LiftTest",
    "Model",
    "Part",
    "Problem",
    "Samples",
    "Shape",
    "Validation",
    "best_frequency",
    "carryover",
    "carryover_curves",
    "compare_models",
    "compare_roas",
    "constrain",
    "contribution_totals",
    "contributions",
    "coordinates",
    "cost_per_unit",
    "delayed",
    "diagnose",
    "fit",
    "geometric",
    "half_lives",
    "hill",
    "incremental",
    "knee",
    "log_density",
    "logistic",
    "marginal_roas",
    "michaelis_menten",
    "numpyro_model",
    "power",
    "predict",
    "prepare",
    "preset",
    "prior_predictive",
    "read",
    "response",
    "response_curves",
    "roas",
    "sample",
    "to_datatree",
    "validate",
    "weibull",
    "what_if",
]
