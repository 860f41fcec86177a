import dataclasses

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from benchmarks import budget as timings
from benchmarks import budget_decisions, budget_optimality
from jaxmta import DataError, FitWarning, budget


@pytest.fixture(scope="module")
def plan(concave):
    return budget.allocate(concave, total=1300, periods=13, bounds={"a": (500, None)})


@pytest.mark.parametrize("options", [{"leeway": None}, {"bounds": {"b": 100}}, {"worst_share": 0.25}])
def test_the_frontier_is_each_total_s_plan_and_never_falls(bumpy, options):
    curve = budget.frontier(bumpy, [900, *np.linspace(200, 850, 9), 900.01], periods=13, **options)
    assert curve["total"].is_sorted() and curve["worst"].is_sorted() and curve["converged"].all()
    wanted = budget.allocate(bumpy, total=900, periods=13, **options)
    assert curve.select("incremental", "low", "high").row(-2) == pytest.approx(wanted.incremental, rel=1e-3)
    assert curve.select(pl.col("^spend_.*$")).row(-2) == pytest.approx(wanted.table()["spend"].to_list(), abs=1)


def test_the_frontier_by_period_never_falls(bumpy):
    assert budget.frontier(bumpy, 500 + np.arange(4) / 10, periods=13, by="period")["incremental"].is_sorted()


@pytest.mark.parametrize(("totals", "message"), [(5, "list"), ([], "list"), ([200, -1], "-1"), ([50, 200], "not 50")])
def test_bad_totals(bumpy, totals, message):
    with pytest.raises(DataError, match=message):
        budget.frontier(bumpy, totals, periods=13, bounds={"b": 100})


def test_plans_made_by_hand_are_scored_beside_the_optimum(plan, concave, truth):
    late = plan.schedule().with_columns(pl.col("a") * pl.int_range(13) / 6)
    scores = budget.score(plan, {"flat": dict.fromkeys("cba", 390), "late": late})
    assert scores["plan"].to_list() == ["optimum", "current mix", "flat", "late"]
    assert scores["total"].to_list() == pytest.approx([1300, 1300, 1170, 1300])
    gains = [truth(concave, spend) for spend in (np.full((13, 1, 3), 30), late.select(*"abc").to_numpy()[:, None])]
    assert scores["incremental"][2:].to_list() == pytest.approx(np.mean(gains, axis=1))
    assert scores["gap"][:2].to_list() == pytest.approx([0, -plan.gain.mean])
    assert scores["chance_better"][2] == np.mean(gains[0] > truth(concave, plan.spend))
    assert scores["breaks"].to_list() == [[], [], ["'a'"], []]


def test_a_plan_made_by_hand_must_be_whole(plan):
    for given in ({"a": 1, "b": 2}, plan.schedule().with_columns(c=pl.col("c").shift())):
        with pytest.raises(DataError, match="no spend for 'c' on 2023-02-27"):
            budget.score(plan, {"mine": given})
    with pytest.raises(DataError, match="no column 'c'"):
        budget.score(plan, {"mine": plan.schedule().drop("c")})
    with pytest.raises(DataError, match="by name"):
        budget.score(plan, dict.fromkeys("abc", 400))


def test_an_experiment_is_worth_what_replanning_after_each_result_adds(known_fit, spend, truth):
    """Only b is in doubt, and it is either weak or strong, so the answer is an integral over the measured lift."""
    fit = known_fit(spend, half=60.0, beta=np.repeat([[200.0, 100, 200], [200, 400, 200]], 200, axis=0))

    def best(strong):
        draws = {name: values[:, np.where(np.arange(400) < 400 * strong, -1, 0)] for name, values in fit.draws.items()}
        return budget.allocate(dataclasses.replace(fit, draws=draws), total=800, periods=13, leeway=None)

    def added(error, **options):
        return budget.experiments(best_now, spend_change=-40, standard_error=error, periods=13, **options)

    best_now = budget.allocate(fit, total=800, periods=13, leeway=None)
    usual = np.tile([60.0, 25, 15], (13, 1, 1))
    lifts = (truth(fit, usual - np.array([0, 40 / 13, 0])) - truth(fit, usual))[[0, -1]]
    ranked = added(error := np.ptp(lifts) / 2)
    assert ranked["channel"][0] == "b" and ranked["lift"][0] == pytest.approx(lifts.mean())
    assert ranked["expected_gain"][1:].max() < 1e-3 * ranked["expected_gain"][0]
    likelihood = norm.pdf(lifts.mean() + error * np.linspace(-5, 5, 21)[:, None], lifts, error)
    after = [best(strong).incremental.mean for strong in np.round(likelihood[:, 1] / likelihood.sum(axis=1), 9)]
    wanted = np.average(after, weights=likelihood.sum(axis=1)) - best_now.incremental.mean
    assert ranked["expected_gain"][0] == pytest.approx(wanted, rel=0.1)
    assert added(1e4 * error)["expected_gain"][0] < 1e-3 * wanted < wanted < added(error / 10)["expected_gain"][0]


def test_an_experiment_in_one_geo_and_one_that_rests_on_too_few_draws(by_geo, truth):
    plan = budget.allocate(by_geo, total=1000, periods=13, by="geo")
    with pytest.warns(FitWarning, match="more draws"):
        ranked = budget.experiments(plan, spend_change={"b": 26}, standard_error=1, periods=13, geos="g1")
    usual = np.tile(by_geo.data.spend[-52:].mean(axis=0), (13, 1, 1))
    lift = truth(by_geo, usual + np.array([[0, 0, 0], [0, 2, 0]])) - truth(by_geo, usual)
    assert ranked.select("channel", "lift").rows() == [("b", pytest.approx(lift.mean()))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spend_change": -61}, "cuts 61 from 'c', which would spend 60"),
        ({"standard_error": 0}, "standard_error"),
        ({"standard_error": {"a": 5}}, "standard_error of 'b'"),
        ({"spend_change": {"tv": 5}}, "'tv'"),
        ({"geos": "north"}, "no geos"),
    ],
)
def test_bad_experiments(plan, options, message):
    with pytest.raises(DataError, match=message):
        budget.experiments(plan, **{"spend_change": 10, "standard_error": 5} | options)


@pytest.mark.filterwarnings("ignore::jaxmta.FitWarning")
@pytest.mark.parametrize(
    ("benchmark", "row"),
    [
        (timings, "| jaxmta "),
        (budget_optimality, "| all            | 2        | 2 "),
        (budget_decisions, "| our plan "),
    ],
)
def test_the_benchmarks_run(benchmark, row, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", "--tiny"])
    benchmark.main()
    printed = capsys.readouterr().out
    assert row in printed and "nan" not in printed


def test_the_frontier_around_a_plan_keeps_to_its_terms(concave):
    terms = {"periods": 13, "constraints": budget.Bound(upper=1100), "bounds": {"c": 150}}
    plan = budget.allocate(concave, total=900, **terms)
    found = budget.frontier_around(plan)
    assert found["total"].to_list() == pytest.approx([450, 600, 750, 900, 1050, 1100])
    assert found["spend_c"].to_list() == pytest.approx([150] * 6)
    assert found["incremental"][3] == pytest.approx(plan.incremental.mean)
