"""Are the plans the best ones? `budget.allocate` on random problems, beside SLSQP from many starts.

A problem is 12 draws of Hill curves with slopes from 0.6 to 4, so most have S-shaped ones, and a total from a third
to twice the recent spend. The kinds are in `KINDS`. SLSQP gets the analytic gradient of an independent NumPy model,
and CVaR as Rockafellar and Uryasev's smooth program; that model also scores both plans. The shortfall is how much of
SLSQP's best gain ours misses, and the breach is the most by which ours breaks a constraint, over the total. Each
problem's frontier is then taken at totals across its feasible range, two of them 0.01% apart.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, linprog, minimize

from benchmarks import harness
from benchmarks.workers.hill_market import HillMarket
from jaxmta import FitWarning, budget, mmm
from jaxmta.mmm import convergence, scaling

DRAWS, WEEKS, PERIODS = 12, 60, 6


class Kind(NamedTuple):
    channels: int
    geos: int = 1
    bounded: bool = True
    leeway: float | None = None
    by_period: bool = False
    worst_share: float = 1.0


KINDS = {
    "no bounds": Kind(8, bounded=False),
    "default leeway": Kind(8, bounded=False, leeway=0.3),
    "bounds, nested groups, booked spend": Kind(8),
    "4 geos, with bounds on geos": Kind(3, geos=4),
    "worst quarter of the draws": Kind(8, worst_share=0.25),
    "by period": Kind(3, by_period=True),
}


def fit_of(data, draws):
    """A fit that holds these draws of geometric carryover and Hill curves."""
    setup = scaling.set_up(data, mmm.Model(carryover="geometric", saturation="hill"))
    steps = np.ones((1, len(draws["beta"])))
    checks = convergence.Convergence({}, {}, steps < 0, steps)
    return mmm.Fit(data, setup.model, setup.frame, {name: values[None] for name, values in draws.items()}, checks, ())


def known_market(random, kind):
    """A fit that holds random draws, and the same market in NumPy."""
    names, shape = [f"c{place}" for place in range(kind.channels)], (kind.geos, kind.channels)
    level = 10 ** random.uniform(1, 6) * random.lognormal(0, 0.7, shape)
    history = level * random.lognormal(0, 0.4, (WEEKS, *shape)) * (random.random((WEEKS, *shape)) < 0.8)
    dates = np.datetime64("2022-01-03") + np.timedelta64(7, "D") * np.arange(WEEKS + PERIODS)
    table = {"week": np.repeat(dates[:WEEKS], kind.geos), "geo": [f"g{geo}" for geo in range(kind.geos)] * WEEKS}
    table |= {"sales": random.uniform(1, 2, WEEKS * kind.geos)} | dict(
        zip(names, history.reshape(-1, kind.channels).T, strict=True)
    )
    data = mmm.read(table, date="week", kpi="sales", spend=names, geo="geo" if kind.geos > 1 else None)

    def around(centre):
        return centre * random.lognormal(0, random.choice([0.02, 0.3]), (DRAWS, *np.shape(centre)))

    draws = {
        "retention": around(random.uniform(0.05, 0.7, kind.channels)).clip(max=0.95),
        "slope": around(random.uniform(0.6, 4, kind.channels)),
        "half": around(random.lognormal(0.2, 0.6, kind.channels)),
        "beta": around(level / level.mean() * random.lognormal(0, 0.5, shape)),
    }
    fit = fit_of(data, draws)
    scales = {
        "half": draws["half"][:, None] * fit.frame.media_scale,
        "beta": draws["beta"] * fit.frame.kpi_scale[:, None],
    }
    return fit, HillMarket(history, PERIODS, draws | scales), dates[WEEKS:]


def constrain(random, kind, fit, dates, total):
    """Constraints around a random plan: as the planner takes them, as rows over [geo, channel], and what is booked."""
    names, geos, shape = np.array(fit.data.names), np.array(fit.data.geos), (kind.geos, kind.channels)
    inside = total * random.dirichlet(np.ones(kind.geos * kind.channels)).reshape(shape)
    stated, rows, booked = [], [], np.zeros((PERIODS, *shape))
    if kind.leeway:
        recent = fit.data.spend[-52:].sum(axis=(0, 1))
        ends = np.outer(total * recent / recent.sum(), [1 - kind.leeway, 1 + kind.leeway])
        rows = [(row[None], *pair) for row, pair in zip(np.eye(kind.channels), ends, strict=True)]
    if not kind.bounded:
        return stated, rows, booked
    order = random.permutation(kind.channels)
    groups = [(None, order[:2]), (None, order[:5]), (None, order[5:7])][: 1 if kind.channels == 3 else 3]
    groups += [(None, [place]) for place in order[1:] if random.random() < 0.5]
    if kind.geos > 1:
        groups = [([0], None), ([0, 1], None), ([2], None), ([2], [0]), ([3], [1, 2])]
    for some_geos, channels in groups:
        row = np.zeros(shape)
        row[np.ix_(range(kind.geos) if some_geos is None else some_geos, order if channels is None else channels)] = 1
        ends = np.sum(row * inside) * np.array([(0.7, 1.2), (0, 1.1), (0.9, np.inf), (1, 1)][random.integers(4)])
        where = {} if some_geos is None else {"geos": geos[some_geos]}
        stated.append(budget.Bound(None if channels is None else names[channels], *ends, **where))
        rows.append((row, *ends))
    if kind.geos == 1:
        booked[:2, 0, order[0]] = inside[0, order[0]] / 4
        stated.append(budget.Booked(names[order[0]], {"week": dates[:2], names[order[0]]: booked[:2, 0, order[0]]}))
    return stated, rows, booked


def best_of_slsqp(random, kind, market, rows, booked, total, starts):
    """The variables are shares of the total, on top of what is booked; with CVaR, a level and each draw's deficit."""
    shape = (PERIODS if kind.by_period else 1, *booked.shape[1:])
    count, unit = int(np.prod(shape)), market.gain(np.full(booked.shape, total / booked.size))[0].mean()
    extra = 1 + DRAWS if kind.worst_share < 1 else 0
    rows = [*rows, (np.ones(shape[1:]), total, total)]
    matrix = np.array([np.append(np.broadcast_to(row, shape), np.zeros(extra)) for row, *_ in rows])
    ends = np.array([np.subtract(pair, np.sum(row * booked)) for row, *pair in rows]) / total
    equal = ends[:, 0] == ends[:, 1]
    ranks = [np.linalg.matrix_rank((equal[:, None] * matrix)[: row + 1]) for row in range(len(rows))]
    needed = np.diff(ranks, prepend=0) > 0  # SLSQP fails on an equation that follows from the others
    constraints = [LinearConstraint(matrix[some], *ends[some].T) for some in (needed, ~equal) if some.any()]

    def gains(point):
        value, slope = market.gain(booked + point[:count].reshape(shape) * total * shape[0] / PERIODS)
        return value / unit, (slope if kind.by_period else slope.mean(axis=1)).reshape(DRAWS, -1) * total / unit

    def loss(point):
        if extra:
            costs = np.r_[np.zeros(count), -1, np.full(DRAWS, 1 / kind.worst_share / DRAWS)]
            return costs @ point, costs
        return tuple(-part.mean(axis=0) for part in gains(point))

    if extra:
        deficits = {
            "fun": lambda point: gains(point)[0] - point[count] + point[count + 1 :],
            "jac": lambda point: np.c_[gains(point)[1], -np.ones(DRAWS), np.eye(DRAWS)],
        }
        constraints.append({"type": "ineq"} | deficits)
    best, options = -np.inf, {"ftol": 1e-9, "maxiter": 200}
    for start in np.pad(random.dirichlet(np.full(count, 0.6), starts), [(0, 0), (0, extra)]):
        bounds = [(0, None)] * len(start)
        end = minimize(loss, start, method="SLSQP", jac=True, bounds=bounds, constraints=constraints, options=options).x
        if np.all((matrix @ end > ends[:, 0] - 1e-7) & (matrix @ end < ends[:, 1] + 1e-7)):
            best = max(best, unit * worst_mean(gains(end)[0], kind))
    return best


def worst_mean(gains, kind):
    return np.sort(gains)[: round(kind.worst_share * DRAWS)].mean()


def totals_allowed(kind, rows, booked, total):
    if kind.leeway or not rows:
        return total / 5, 3 * total
    matrix, lower, upper = (np.array(part).reshape(len(rows), -1) for part in zip(*rows, strict=True))
    sides = np.r_[matrix, -matrix], np.r_[np.minimum(upper / total, 3), -lower / total]
    bounds, ones = [(least / total, None) for least in booked.sum(axis=0).flat], np.ones(matrix.shape[1])
    least, most = (linprog(sign * ones, *sides, bounds=bounds) for sign in (1, -1))
    return total * max(least.fun, 0.2), total * (min(-most.fun, 3) if most.success else 3)


def trial(seed, kind, starts):
    random = np.random.default_rng(seed)
    fit, market, dates = known_market(random, kind)
    total = PERIODS * fit.data.spend[-52:].sum() / 52 * random.uniform(0.33, 2)
    stated, rows, booked = constrain(random, kind, fit, dates, total)
    by = ["geo"] * (kind.geos > 1) + ["period"] * kind.by_period
    options = {
        "periods": PERIODS,
        "constraints": stated,
        "leeway": kind.leeway,
        "by": by,
        "worst_share": kind.worst_share,
    }
    plan = budget.allocate(fit, total=total, **options)
    spend = plan.schedule().select(fit.data.names).to_numpy().reshape(booked.shape)
    gaps = [max(lower - np.sum(row * spend), np.sum(row * spend) - upper) for row, lower, upper in rows]
    totals = np.linspace(*totals_allowed(kind, rows, booked, total), 3 if kind.by_period else 12)
    worst = budget.frontier(fit, [*totals, min(1.0001 * totals[1], totals[2])], **options)["worst"].to_numpy()
    best = best_of_slsqp(random, kind, market, rows, booked, total, starts)
    return {
        "shortfall": 1 - worst_mean(market.gain(spend)[0], kind) / best,
        "breach": max(*gaps, abs(spend.sum() - total), np.max(booked - spend)) / total,
        "fall": np.max(-np.diff(worst) / worst[1:]),
        "converged": plan.converged,
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="of the first problem")
    options = parser.parse_args()
    count, starts = (2, 3) if options.tiny else (200, 50)
    warnings.simplefilter("ignore", FitWarning)
    found = {}
    for place in range(count):
        name = list(KINDS)[place % len(KINDS)]
        found.setdefault(name, []).append(trial(options.seed + place, KINDS[name], starts))
    found["all"] = [one for trials in found.values() for one in trials]
    rows = [
        {
            "kind": name,
            "problems": len(trials),
            "within 0.1%": sum(one["shortfall"] <= 1e-3 for one in trials),
            "better by 0.1%": sum(one["shortfall"] < -1e-3 for one in trials),
            "converged": sum(one["converged"] for one in trials),
            **{
                f"worst {figure}": max(0.0, *(float(one[figure]) for one in trials))
                for figure in ("shortfall", "breach", "fall")
            },
        }
        for name, trials in found.items()
    ]
    harness.show(f"Plans beside the best of SLSQP from {starts} starts", rows)


if __name__ == "__main__":
    main()
