"""A plan's KPI as a pure function of its spend, for use in other JAX code."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxmta.budget import scoring
from jaxmta.budget.objective import Market, outcome
from jaxmta.budget.plans import Plan, check_plan
from jaxmta.mmm.shapes import Parameters, Shape

_DRAWS_AT_ONCE = 100


def kpi_function(plan: Plan) -> Callable[[Float[Array, "period geo paid"]], Float[Array, "draw"]]:
    """Each draw's incremental KPI from spend shaped as `plan.spend`, in the plan's periods and at its prices.

    It works under `jit`, `vmap` and `grad`, follows the spend's dtype, and is a pytree.
    """
    check_plan(plan)
    fit, market = plan.brief.fit, scoring.market(plan.brief)
    draws = fit.shape.select(fit.parameters)
    return jax.tree_util.Partial(_incremental, fit.shape, draws, market._replace(worth=market.worth[0]))


def _incremental(shape: Shape, draws: Parameters, market: Market, spend: Array) -> Array:
    spend = jnp.asarray(spend, jnp.result_type(spend, float))
    chex.assert_shape(spend, market.bought.shape)
    draws, market = optax.tree.cast((draws, market), spend.dtype)

    @jax.checkpoint
    def of_draw(draw: Parameters) -> Array:
        return jnp.sum(outcome(shape, draw, market, spend) - outcome(shape, draw, market, jnp.zeros_like(spend)))

    return jax.lax.map(of_draw, draws, batch_size=_DRAWS_AT_ONCE)
