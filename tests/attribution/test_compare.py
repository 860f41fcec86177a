from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, FitWarning, attribution

ENDS = {"first": attribution.first_touch, "last": attribution.last_touch}


@pytest.fixture(scope="module")
def sales(from_rows):
    return from_rows(("A > B", 30, 0, 600.0), ("A", 60, 0, 300.0), ("C", 10, 0, 100.0), ("", 25, 0, 5.0))


def test_every_method_runs_on_a_log_and_gives_its_own_result(simulated, tmp_path):
    jaxmta.save(attribution.compare(simulated, resamples=20, key=3, cost={"Search": 9}), tmp_path / "all.npz")
    comparison = jaxmta.load(tmp_path / "all.npz")
    assert (len(comparison.credits), comparison.skipped) == (9, {})
    alone = attribution.shapley(simulated, resamples=20, key=3)
    assert_frame_equal(comparison.credits["shapley"].table(), alone.table())
    assert comparison.table("value").sort("channel")["shapley"].to_list() == alone.value.tolist()
    assert "roas" in repr(comparison)


def test_methods_that_do_not_apply_say_why(sales):
    comparison = attribution.compare(sales, resamples=0)
    ran = ["first_touch", "last_touch", "linear", "position_based", "markov", "shapley_count"]
    assert comparison.table().columns == ["channel", *ran]
    assert "did not convert" in comparison.skipped["shapley"]
    assert "time of each touch" in comparison.skipped["time_decay"]
    with pytest.raises(DataError, match="Pass `cost`"):
        comparison.table("roas")
    with pytest.raises(DataError, match="did not convert"):
        attribution.compare(sales, methods={"mine": attribution.shapley})


def test_agreement_and_stability(sales):
    comparison = attribution.compare(sales, methods=ENDS, resamples=2000)
    assert comparison.table().rows() == [("A", 90, 60), ("B", 0, 30), ("C", 10, 10), ("(no touch)", 25, 25)]
    assert comparison.agreement().rows() == [("first", 1, 0.7), ("last", 0.7, 1)]
    shares = np.array([[90, 0, 10], [60, 30, 10]]) / 125
    spread = np.sqrt(shares * (1 - shares) / 125).mean(axis=1)
    assert comparison.stability()["share_spread"].to_list() == pytest.approx(spread, rel=0.05)
    assert comparison.stability()["agreement"].to_list() == pytest.approx([0.7, 0.7])


@pytest.mark.parametrize(
    "cost", [{"B": 150, "A": 180.0}, {"channel": ["A", "B", "A"], "cost": ["$80", "$150", "$100"]}]
)
def test_cost_gives_cpa_and_roas(sales, cost):
    comparison = attribution.compare(sales, methods=ENDS, cost=cost)
    assert comparison.table("cpa").rows()[:3] == [("A", 2, 3), ("B", np.inf, 5), ("C", None, None)]
    assert comparison.table("roas").rows()[:3] == [("A", 5, 300 / 180), ("B", 0, 4), ("C", None, None)]
    paid = comparison.details().filter(pl.col("cost") > 0, method="last")
    for name in ("cpa", "roas"):
        assert ((paid[f"{name}_low"] < paid[name]) & (paid[name] < paid[f"{name}_high"])).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": {"A ": 1, "BB": 5}}, "'BB' has a cost.*Did you mean 'B'"),
        ({"cost": {"A": -1}}, "negative"),
        ({"methods": [attribution.linear]}, "must be a dict"),
        ({"resamples": 3}, "resamples"),
    ],
)
def test_bad_options_are_refused(sales, options, message):
    with pytest.raises(DataError, match=message):
        attribution.compare(sales, **options)


def test_a_warning_is_given_once_with_its_methods(from_rows):
    methods = ENDS | {"order 2": partial(attribution.markov, order=2)}
    with pytest.warns(FitWarning, match="first, last, order 2: the intervals rest on 3") as issued:
        comparison = attribution.compare(from_rows(("A > B", 3, 1)), methods=methods)
    assert len(issued) == len(comparison.warnings) == 1


def test_a_model_pays_for_new_journeys_by_name(simulated, from_rows):
    credit, today = attribution.probabilistic(simulated), from_rows(("Video > New > Video", 2, 0), ("New", 1, 0))
    with pytest.warns(FitWarning, match="'New'"):
        paid = attribution.by_touch(credit, today)
    assert paid.rows() == [(0, 1, "Video", 1), (0, 2, "New", 0), (0, 3, "Video", 1), (1, 1, "New", 1)]
