"""The gradient of a plan's KPI with respect to its spend: what one more unit earns in each week and channel."""

import jax
import numpy as np

from jaxmta import budget, mmm, simulate

market = simulate.market(104, channels=3, controls=1, key=3)
data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)
fit = mmm.fit(data, chains=2, warmup=300, draws=700)
plan = budget.allocate(fit, total=3e6, periods=13, leeway=None, bounds={"tv": (6e5, None)})

kpi = budget.kpi_function(plan)  # from spend by [period, geo, channel] to each draw's incremental KPI
value, gradient = jax.device_get(jax.jit(jax.value_and_grad(lambda spend: kpi(spend).mean()))(plan.spend))

print(f"Incremental KPI: {value:,.0f}; the plan says {plan.incremental.mean:,.0f}.")
# At the best split, free channels earn the same from their last unit, and one that a bound holds up earns less.
slopes = np.mean(gradient, axis=(0, 1))
for channel, spend, slope in zip(market.channels, plan.table()["spend"], slopes, strict=True):
    print(f"{channel} gets {spend:,.0f}, and one more unit earns {slope:.3f}.")
print(f"One more unit of the whole budget earns {plan.marginal:.3f}.")
