"""Blending the towers with logistic regressions, which few rows teach more than they teach a network."""

import numpy as np
from scipy.special import expit, softmax

from jaxmta import metrics
from jaxmta.esmm import finishing, judging, regression
from jaxmta.esmm.blocks import join
from jaxmta.esmm.dataset import Dataset
from jaxmta.esmm.network import ESMM, Params

_SHARES = np.linspace(0.025, 0.975, 20)
_OUTCOMES_FOR_A_NETWORK = 5000
_MOST_LEANING = 10


def blend(
    model: ESMM, params: Params, deep: judging.Scored, data: Dataset
) -> tuple[Params, np.ndarray, judging.Scored]:
    """The weights of the model with `linear`, the regressions' shares of the two logits, and validation's logits.

    `deep` has the towers' own. Rows that were held out choose the shares and are scored; only then do the regressions
    learn from them too.
    """
    training, blended = data.training.whole(), model.clone(linear=True)
    fitted = regression.regress(training, data.encoder)
    shares = _choose_shares(deep, fitted, data)

    def mixed(fitted: regression.Regression) -> Params:
        return finishing.calibrate(blended, _mix(params, fitted.coefficients(), shares), data)

    weights = mixed(fitted)
    scored = judging.score_batches(blended, weights, data.validation)
    if data.is_held_out:
        rest = [batch._replace(weight=batch.weight / data.unit) for batch in data.validation]
        weights = mixed(regression.regress(join([training, *rest]), data.encoder, fitted))
    return weights, shares, scored


def _choose_shares(deep: judging.Scored, fitted: regression.Regression, data: Dataset) -> np.ndarray:
    """Each share's posterior mean on validation. The prior leans to the regression, more so the fewer the outcomes."""
    coefficients = fitted.coefficients()
    linear = np.vstack([regression.design(rows.features, data.encoder.size) @ coefficients for rows in data.validation])
    weight = deep.weight / (deep.weight[deep.click].mean() if deep.weight[deep.click].any() else data.unit)
    shares = []
    tasks = (deep.click, 1.0, weight), (deep.conversion, deep.seen, weight * deep.click)
    for task, (outcome, seen, counted) in enumerate(tasks):
        chances = (seen * expit((1 - share) * deep.logits[task] + share * linear[:, task]) for share in _SHARES)
        likelihood = -counted.sum() * np.nan_to_num([metrics.log_loss(outcome, each, counted) for each in chances])
        leaning = min(
            _OUTCOMES_FOR_A_NETWORK / (data.training.rows * np.prod(data.base_rates[: task + 1])), _MOST_LEANING
        )
        shares.append(softmax(likelihood + leaning * np.log(_SHARES)) @ _SHARES)
    return np.array(shares)


def _mix(params: Params, coefficients: np.ndarray, shares: np.ndarray) -> Params:
    towers = params["params"]
    table = towers["table"]["embedding"]
    ids, slopes, (intercept,) = np.split((coefficients * shares).astype(table.dtype), [len(table), -1])
    gain = (1 - shares).astype(table.dtype)
    linear = {"gain": gain, "slopes": slopes, "bias": gain * towers["bias"] + intercept}
    return {"params": towers | linear | {"table": {"embedding": np.hstack([table, ids])}}}
