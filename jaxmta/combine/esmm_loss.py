"""The entire-space loss, with the delayed feedback likelihood as its conversion term."""

import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxmta import delay, esmm
from jaxmta.delay.distributions import EXPONENTIAL


def delayed_esmm_loss(
    ctr_logit: Float[Array, "*rows"],
    cvr_logit: Float[Array, "*rows"],
    log_rate: Float[Array, "*rows"],
    click: Bool[Array, "*rows"],
    converted: Bool[Array, "*rows"],
    time: Float[Array, "*rows"],
    resolution: ArrayLike | None = None,
    *,
    distribution: delay.Distribution = EXPONENTIAL,
    window: ArrayLike | None = None,
) -> Float[Array, "*rows"]:
    """BCE(click, pCTR) less `delay.log_likelihood` at p = pCTR x pCVR, of each impression, clicked or not.

    pCVR is the chance of converting in the end. `time` is the delay where a click has converted, and otherwise the
    impression's age. A conversion without a click counts as none. The other arguments are those of the likelihood.

    Example:
        >>> round(float(delayed_esmm_loss(0.0, 0.0, 0.0, True, False, 1.0)), 4)  # -log(1/2) - log(1 - (1 - 1/e) / 4)
        0.8652
    """
    both_logit, both = esmm.ctcvr_logit(ctr_logit, cvr_logit), jnp.logical_and(click, converted)
    seen = delay.log_likelihood(both_logit, log_rate, time, both, resolution, distribution=distribution, window=window)
    return optax.sigmoid_binary_cross_entropy(jnp.asarray(ctr_logit), jnp.asarray(click)) - seen
