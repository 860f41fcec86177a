import numpy as np
import polars as pl
import pytest

from jaxmta import DataError, attribution

USERS = {"id": ["007", "7", "8"], "TV": [2, None, 1], "Email": ["yes", "no", "yes"], "sales": [2, 0, 0]}


def read(users=USERS):
    return attribution.read_users(users, user="id", channels=["TV", "Email"], conversions="sales")


def test_counts_and_flags_are_touches():
    journeys = read()
    assert journeys.table().rows() == [("Email + TV + TV", 2, 0), ("", 0, 1), ("Email + TV", 0, 1)]
    paid = attribution.by_journey(attribution.linear(journeys), journeys)
    assert paid.rows() == [(0, "007", "Email", pytest.approx(2 / 3)), (0, "007", "TV", pytest.approx(4 / 3))]


@pytest.mark.parametrize("method", [attribution.linear, attribution.shapley, attribution.probabilistic])
def test_the_papers_form_gives_the_logs_credit(simulated, one_by_one, method):
    frame = pl.DataFrame(one_by_one[0], simulated.channels).with_columns(sold=one_by_one[1])
    journeys = attribution.read_users(frame, channels=simulated.channels[::-1], conversions="sold")
    np.testing.assert_allclose(method(journeys).conversions, method(simulated).conversions)


@pytest.mark.parametrize("needs_order", ["first_touch", "last_touch", "position_based", "markov", "assists"])
def test_no_order_is_made_up(needs_order):
    with pytest.raises(DataError, match="needs the order of the touches"):
        getattr(attribution, needs_order)(read())


@pytest.mark.parametrize("cell", [0.5, -1, 1e9])
def test_what_is_not_a_count_is_refused(cell):
    with pytest.raises(DataError, match=r"'TV'.*row 2"):
        read(USERS | {"TV": [1.0, float(cell), 1.0]})


def test_an_empty_count_is_a_user_who_did_not_buy_though_another_bought_twice():
    users = {"A": [1, 1, 0], "B": [0, 1, 1], "orders": [2, None, 1]}
    summary = attribution.read_users(users, channels=["A", "B"], conversions="orders").summary
    assert (summary["conversions"], summary["nulls"]) == (3, 1)
