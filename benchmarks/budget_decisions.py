"""Are the plans any good? Default plans on markets with a known response, before and after a lift test.

The markets are those of the accuracy benchmark. Each is fitted with the default model, and planned for 13 weeks at
its recent rate of spend, within 30% of the current mix. The true optimum is the best of SLSQP from 10 starts on the
true response, within the same bounds. Regret is the true KPI that a plan leaves to that optimum, as a share of the
current mix's.

A test doubles one channel's usual spend for 4 weeks, and measures the return on that extra spend with a standard error
of a tenth of the fit's ROAS for all media. Its result is the true lift plus an error, at 8 evenly spaced quantiles. The
fit learns it by reweighting: its draws are resampled by the result's likelihood, and not sampled again. Every
channel is tested in this way, so "a random channel" is their mean.
"""

import dataclasses
import warnings

import numpy as np
from scipy.optimize import LinearConstraint, minimize
from scipy.special import ndtri, softmax

from benchmarks import harness
from jaxmta import FitWarning, budget, mmm, simulate
from jaxmta.mmm import posterior, timeline

PERIODS, TEST_PERIODS, PRECISION = 13, 4, 0.1


def true_gain(market, amounts, periods=PERIODS):
    return market.incremental(np.tile(np.asarray(amounts) / periods, (periods, 1)))


def true_optimum(market, current):
    unit, random = true_gain(market, current).sum(), np.random.default_rng(0)
    limits = {"bounds": [(0.7, 1.3)] * len(current), "constraints": LinearConstraint(current / current.sum(), 1, 1)}
    ends = [
        minimize(
            lambda factors: -true_gain(market, factors * current).sum() / unit,
            start,
            method="SLSQP",
            tol=1e-10,
            **limits,
        )
        for start in random.uniform(0.7, 1.3, (10, len(current)))
    ]
    return unit * max(-end.fun for end in ends if end.success)


def expected_lifts(fit):
    """[draw, channel]: what each draw says that doubling the usual spend would add."""
    tail, start = fit.frame.lags - 1, len(fit.data)
    usual, _, worth = timeline.window(fit, start, start + TEST_PERIODS + tail)
    doubled = usual.copy()
    doubled[tail : tail + TEST_PERIODS] *= 2
    return posterior.each(mmm.incremental, fit.shape, fit.shape.select(fit.parameters), doubled, usual, worth[0])[:, 0]


def resampled(fit, weights):
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(len(weights)) + 0.5) / len(weights))
    return dataclasses.replace(fit, draws={name: values[None, chosen] for name, values in fit.parameters.items()})


def trial(seed, weeks, draws, outcomes):
    market = simulate.varied_market(weeks, key=seed)
    data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)
    fit, weekly = mmm.fit(data, draws=draws, warmup=draws), market.spend[-52:].mean(axis=0)
    now, best = true_gain(market, PERIODS * weekly).sum(), true_optimum(market, PERIODS * weekly)

    def planned(fit):
        plan = budget.allocate(fit, total=PERIODS * weekly.sum(), periods=PERIODS)
        return plan, (best - true_gain(market, plan.table()["spend"]).sum()) / now

    (plan, regret), changes = planned(fit), TEST_PERIODS * weekly
    errors = PRECISION * mmm.roas(fit, total=True)["mean"].item() * changes
    change, error = (dict(zip(market.channels, values, strict=True)) for values in (changes, errors))
    ranked = budget.experiments(plan, spend_change=change, standard_error=error, periods=TEST_PERIODS)
    truth = true_gain(market, 2 * changes, TEST_PERIODS) - true_gain(market, changes, TEST_PERIODS)
    misses = (truth - expected_lifts(fit)) / errors
    noise = ndtri((np.arange(outcomes) + 0.5) / outcomes)
    weights = softmax(-np.square(misses.T[:, None] + noise[:, None]) / 2, axis=-1)
    after = np.array([np.mean([planned(resampled(fit, one))[1] for one in channel]) for channel in weights])
    return {
        "current mix": (best - now) / now,
        "our plan": regret,
        "after a test on a random channel": after.mean(),
        "after the suggested test": after[market.channels.index(ranked["channel"][0])],
        "claimed": plan.gain.mean / now,
        "held": plan.gain.low <= best - now - regret * now <= plan.gain.high,
        "promised": ranked["expected_gain"][0] / now,
        "effective draws": np.median(1 / np.sum(weights**2, axis=-1)),
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="of the first market")
    options = parser.parse_args()
    markets, *sizes = (1, 30, 50, 1) if options.tiny else (30, 156, 500, 8)
    warnings.simplefilter("ignore", FitWarning)
    trials = [trial(options.seed + place, *sizes) for place in range(markets)]
    found = {name: np.array([one[name] for one in trials]) for name in trials[0]}
    rows = [
        {
            "plan": name,
            "mean regret %": 100 * regrets.mean(),
            "median regret %": 100 * float(np.median(regrets)),
            "beats the current mix in": int(np.sum(regrets < found["current mix"])),
        }
        for name, regrets in list(found.items())[:4]
    ]
    harness.show(f"Plans scored by the true response, on {markets} markets", rows)
    lead = found["after a test on a random channel"] - found["after the suggested test"]
    figures = {
        "the plan's expected gain over the current mix, %": 100 * found["claimed"].mean(),
        "the plan's true gain, %": 100 * np.mean(found["current mix"] - found["our plan"]),
        "markets whose true gain is in its 90% interval": found["held"].sum(),
        "the suggested test's expected gain, %": 100 * found["promised"].mean(),
        "the test's true gain, %": 100 * np.mean(found["our plan"] - found["after the suggested test"]),
        "its lead over a random channel, %": 100 * lead.mean(),
        "standard error of that lead": 100 * lead.std() / np.sqrt(markets),
        "markets where it leads": np.sum(lead > 0),
        "median effective draws after a test": np.median(found["effective draws"]),
    }
    harness.show(
        "Claims beside the truth", [{"figure": name, "value": float(value)} for name, value in figures.items()]
    )


if __name__ == "__main__":
    main()
