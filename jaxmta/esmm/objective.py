"""The entire-space loss of Ma et al. (2018)."""

import chex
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
