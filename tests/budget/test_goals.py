import dataclasses

import numpy as np
import pytest

from jaxmta import DataError, FitWarning, budget

pytestmark = pytest.mark.filterwarnings("ignore:in one period the plan buys")
TOTALS = np.linspace(50, 6000, 120)


@pytest.fixture(scope="module")
def simple(known_fit, spend):
    """Three like channels with no carryover. A total T earns 13 x 3 x 200 u / (1 + u), where u = T / (39 x 20)."""
    return known_fit(spend, retention=1e-12, half=20.0, beta=200.0)


@pytest.mark.parametrize(
    ("goal", "total"),
    [
        (budget.Target(5200), 1560),
        (budget.ROAS(2.5), 2340),
        (budget.MarginalROAS(1.6), 1170),
        (budget.Profit(0.4), 780),
    ],
    ids=str,
)
def test_goals_against_the_closed_form(simple, goal, total):
    plan = budget.allocate(simple, goal=goal, periods=13, leeway=None)
    assert plan.table()["spend"].to_list() == pytest.approx([total / 3] * 3, rel=1e-3)
    assert plan.total == pytest.approx(total, rel=1e-4) and str(goal) in plan.assumptions


def test_on_s_shaped_curves_each_goal_takes_the_right_crossing(bumpy):
    curve = budget.frontier(bumpy, TOTALS, periods=13)
    kpi, marginal = curve["incremental"].to_numpy(), curve["marginal"].to_numpy()
    assert (np.diff(kpi) > 0).all() and kpi[0] / TOTALS[0] < 0.6 and marginal[0] < 0.5

    def total(goal):
        return pytest.approx(budget.allocate(bumpy, goal=goal, periods=13).total, abs=50)

    assert total(budget.ROAS(0.6)) == TOTALS[kpi / TOTALS >= 0.6][-1]
    assert total(budget.MarginalROAS(0.5)) == TOTALS[marginal >= 0.5][-1]
    assert total(budget.Profit(2)) == TOTALS[np.argmax(2 * kpi - TOTALS)]


@pytest.mark.parametrize("options", [{}, {"worst_share": 0.25}, {"by": "period"}, {"bounds": {"a": 400}}])
def test_a_target_is_reached_and_only_just(bumpy, options):
    plan = budget.allocate(bumpy, goal=budget.Target(700), periods=13, **options)
    assert 700 <= plan.worst < 700 * (1.001 if "by" in options else 1 + 1e-6)


def test_a_goal_stops_at_the_constraints(simple):
    capped = {"periods": 13, "constraints": budget.Bound(lower=300, upper=600)}
    assert budget.allocate(simple, goal=budget.Target(10), **capped).total == pytest.approx(300)
    for goal in (budget.Profit(5), budget.ROAS(1), budget.MarginalROAS(1)):
        assert budget.allocate(simple, goal=goal, **capped).total == pytest.approx(600, rel=1e-5)
    with pytest.warns(FitWarning, match="loses the least"):
        assert budget.allocate(simple, goal=budget.Profit(0.01), **capped).total == pytest.approx(300)
    with pytest.warns(FitWarning, match="ended at its limit of 13,000"):
        budget.allocate(simple, goal=budget.ROAS(0.01), periods=13)


def test_profit_is_on_revenue_and_follows_it_to_the_geo_that_pays_more(by_geo):
    dear = dataclasses.replace(by_geo.data, revenue_per_unit=by_geo.data.revenue_per_unit * [4, 1])
    plan = budget.allocate(
        dataclasses.replace(by_geo, data=dear), goal=budget.Profit(0.5), periods=13, by="geo", leeway=None
    )
    assert plan.marginal == pytest.approx(2, rel=1e-3) and plan.unit == "mean revenue"
    assert plan.roas.mean * plan.total == pytest.approx(
        plan.table(by="geo")["incremental"].to_numpy() @ np.repeat([8, 2], 3)
    )
    assert plan.spend[:, 0, 1].sum() > plan.spend[:, 1, 1].sum()
    with pytest.raises(DataError, match=r"give 0\.4"):
        budget.allocate(by_geo, goal=budget.Profit(40), periods=13)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (budget.Target(1e4), "most incremental KPI is 7,358"),
        (budget.ROAS(11), r"best ROAS is (10|9\.99)"),
        (budget.MarginalROAS(11), r"best marginal ROAS is (10|9\.99)"),
        (budget.Profit(0.05), "20 breaks even"),
    ],
)
def test_a_goal_out_of_reach_is_refused_with_what_can_be_had(simple, goal, message):
    with pytest.raises(DataError, match=message):
        budget.allocate(simple, goal=goal, periods=13, leeway=None)


@pytest.mark.parametrize("kind", [budget.Target, budget.Profit, budget.ROAS, budget.MarginalROAS])
def test_a_goal_needs_a_number_above_zero(kind):
    with pytest.raises(DataError, match=kind.__name__):
        kind(0)
