"""The entire-space loss of Ma et al. (2018), and the term that ESCM2 adds to it."""

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, Shaped


def ctcvr_logit(ctr_logit: Float[ArrayLike, "*rows"], cvr_logit: Float[ArrayLike, "*rows"]) -> Float[Array, "*rows"]:
    """The logit of pCTR x pCVR, the chance that an impression is clicked and then converts.

    With logits a and b, the odds against it are e^-a + e^-b + e^-(a + b). Their logarithm keeps its precision
    where the product itself would round to 0 or 1.
    """
    against_click, against_conversion = jnp.negative(ctr_logit), jnp.negative(cvr_logit)
    return -jnp.logaddexp(jnp.logaddexp(against_click, against_conversion), against_click + against_conversion)


def seen_logit(cvr_logit: Float[ArrayLike, "*rows"], maturity: Float[ArrayLike, "*rows"]) -> Float[Array, "*rows"]:
    """The logit of pCVR x `maturity`: the chance that a click converts, and soon enough to have been seen."""
    margin = jnp.finfo(jnp.result_type(maturity)).eps
    return ctcvr_logit(cvr_logit, jax.scipy.special.logit(jnp.clip(maturity, margin, 1 - margin)))


def loss(
    ctr_logit: Float[ArrayLike, "*rows"],
    cvr_logit: Float[ArrayLike, "*rows"],
    click: Shaped[ArrayLike, "*rows"],
    conversion: Shaped[ArrayLike, "*rows"],
) -> Float[Array, "*rows"]:
    """BCE(click, pCTR) + BCE(click and conversion, pCTR x pCVR) of each impression, clicked or not.

    The labels are 0 and 1, or booleans. A conversion without a click counts as none.

    Example:
        >>> round(float(loss(0.0, 0.0, 1, 1)), 4)  # -log(1/2) - log(1/4)
        2.0794
    """
    ctr_logit, cvr_logit, click, conversion = map(jnp.asarray, (ctr_logit, cvr_logit, click, conversion))
    chex.assert_equal_shape([ctr_logit, cvr_logit, click, conversion])
    both_logit = ctcvr_logit(ctr_logit, cvr_logit)
    cross_entropy = optax.sigmoid_binary_cross_entropy
    return cross_entropy(ctr_logit.astype(both_logit.dtype), click) + cross_entropy(both_logit, click * conversion)


def inverse_propensity_loss(
    ctr_logit: Float[ArrayLike, "*rows"],
    cvr_logit: Float[ArrayLike, "*rows"],
    click: Shaped[ArrayLike, "*rows"],
    conversion: Shaped[ArrayLike, "*rows"],
    max_weight: Float[ArrayLike, ""] = 100.0,
) -> Float[Array, "*rows"]:
    """click x BCE(conversion, pCVR) / pCTR of each impression: the term of ESCM2 (Wang et al. 2022).

    Its mean over all impressions estimates the conversion loss had every one been clicked. The weight
    1 / pCTR is capped at `max_weight`, and no gradient flows through it.

    Example:
        >>> round(float(inverse_propensity_loss(0.0, 0.0, 1, 1)), 4)  # -log(1/2) / (1/2)
        1.3863
    """
    ctr_logit, cvr_logit, click, conversion = map(jnp.asarray, (ctr_logit, cvr_logit, click, conversion))
    chex.assert_equal_shape([ctr_logit, cvr_logit, click, conversion])
    weight = jnp.minimum(1 + jnp.exp(-jax.lax.stop_gradient(ctr_logit)), max_weight)
    return click * weight * optax.sigmoid_binary_cross_entropy(cvr_logit, conversion)
