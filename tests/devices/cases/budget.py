"""The best plan for each of ten draws, which three and four devices do not share evenly."""

import numpy as np

from jaxmta import budget, mmm, simulate
from jaxmta.mmm import convergence, scaling

TOLERANCE, ACROSS_PROCESSES = {"rtol": 1e-9}, True


def run(mesh, folder):
    market = simulate.market(40, channels=2, controls=0)
    data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels)
    setup = scaling.set_up(data, mmm.Model(saturation="michaelis_menten", max_lag="2w"))
    retention, half, beta = np.random.default_rng(0).uniform(0.3, 0.9, (3, 1, 10, 2))
    draws = {"retention": retention, "half": half, "beta": beta[:, :, None]}
    checks = convergence.Convergence({}, {}, np.zeros((1, 10), bool), np.ones((1, 10)))
    fit = mmm.Fit(data, setup.model, setup.frame, draws, checks, ())
    plan = budget.allocate(fit, total=5e5, periods=4, leeway=None, per_draw=True, mesh=mesh)
    assert plan.draws["tv"].n_unique() == 10
    return {"draws": plan.draws.to_numpy(), "spend": plan.spend}
