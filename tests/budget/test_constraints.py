import datetime

import numpy as np
import pytest

from jaxmta import DataError, budget
from jaxmta.budget import Booked, Bound

WEEKS = [datetime.date(2023, 2, 27) + datetime.timedelta(7 * week) for week in range(14)]


def plan(fit, total=1000, *constraints, **options):
    return budget.allocate(fit, total=total, periods=13, constraints=constraints, **options)


def test_a_cap_far_below_the_current_share_is_still_feasible(bumpy):
    found = plan(bumpy, bounds={"a": (0, 300)})
    assert found.table()["spend"].sum() == pytest.approx(1000) and found.table()["spend"][0] <= 300
    assert found.constraints["upper"].to_list() == pytest.approx([300, 1.3 * 700 * 25 / 40, 1.3 * 700 * 15 / 40])


@pytest.mark.parametrize("total", [300, 400])
@pytest.mark.parametrize("fixed", [100, (100, 100)])
def test_a_fixed_channel_stays(bumpy, total, fixed):
    found = plan(bumpy, total, bounds={"b": fixed})
    assert found.table()["spend"][1] == 100 and found.table()["spend"].sum() == pytest.approx(total)
    assert found.constraints.row(0) == ("'b'", 100, 100, 100, "fixed")


@pytest.mark.parametrize(
    ("bound", "spent", "side"),
    [
        (Bound(["b", "c"], upper=250), 250, "upper"),
        (Bound(["b", "c"], lower=0.8, unit="share"), 800, "lower"),
        (Bound(["c", "b"], 0.25, 0.5, unit="recent"), 260, "upper"),
    ],
)
def test_a_group_binds_and_its_channels_still_trade(concave, truth, bound, spent, side):
    found = plan(concave, 1000, bound, leeway=None)
    assert found.table()["spend"][1:].sum() == pytest.approx(spent, rel=1e-12)
    assert found.constraints.select("constraint", "binds").rows() == [("'b' + 'c'", side)]
    for moved in (-0.1, 0.1):
        assert truth(concave, found.spend + np.array([0, moved, -moved])).mean() < found.incremental.mean


def test_bounds_on_geos_leave_national_media_out(by_geo):
    found = plan(by_geo, 1000, Bound(geos="g0", upper=90), Bound("c", 20, 20, geos="g0"), bounds={"a": 500}, by="geo")
    spend = dict(
        zip(found.table(by="geo").select("geo", "channel").rows(), found.table(by="geo")["spend"], strict=True)
    )
    assert [spend["g0", channel] for channel in "abc"] == pytest.approx([500 / 3, 70, 20])


@pytest.mark.parametrize("by", ["channel", "period"])
def test_booked_spend_is_kept_in_its_periods_and_counts_towards_the_total(concave, by):
    booked = Booked(["a", "c"], {"week": WEEKS[2:5], "a": [100, None, 110], "c": [0, 25, 0]})
    locked = plan(concave, 800, booked, bounds={"a": 210}, by=by)
    assert locked.schedule()["a"].to_list() == pytest.approx([0, 0, 100, 0, 110, *[0] * 8])
    assert locked.schedule()["c"][3] >= 25 and locked.spend.sum() == pytest.approx(800)
    assert "Booked: a 210, c 25." in locked.assumptions


def test_bookings_by_geo_and_for_the_nation_add_up(by_geo):
    local = Booked(["a", "b"], {"week": WEEKS[:1] * 2, "geo": ["g1", "g0"], "a": [30, 30], "b": [9, 1]})
    found = plan(by_geo, 200, local, Booked("b", {"week": WEEKS[:1], "b": [10]}), bounds={"a": 30, "b": 20})
    np.testing.assert_allclose(found.spend[0, :, :2], [[10, 1 + 4], [20, 9 + 6]])


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (
            [Bound("a", 40), Bound("b", 40), Bound("c", upper=9)],
            "from 80 up, not 50, .* 'a' at least 40; 'b' at least 40\\.",
        ),
        ([Bound(name, 1, 10) for name in "abc"], "from 3 to 30, not 50"),
        ([Bound("a", 30), Bound("a", upper=0.5, unit="share")], "from 60 up, .* at most 50% of the total"),
        ([Bound("a", 30), Bound("c", 5), Bound(["a", "b"], upper=20)], ": 'a' at least 30; 'a' \\+ 'b' at most 20\\."),
        ([Bound(name, 0.6, unit="share") for name in "ab"], "no total above 0 .* 'a' at least 60% .* 'b' at least 60%"),
        (
            [Bound("a", upper=20), Booked("a", {"week": WEEKS[:2], "a": [15, 15]})],
            "booked 'a' at least 30; 'a' at most 20",
        ),
        ([Bound(["a", "b"], 5), Bound(["b", "c"], 5)], "overlap, in 'b'"),
        ([Bound("tv", 5)], "'tv' is not a paid channel"),
        ([Bound([], 5)], "is empty"),
        ([Bound("a", 5, 2)], "upper bound of 'a'"),
        ([Bound("a", 0.2, 0.6)], "look like shares"),
        ([Bound("a", 20, unit="share")], "at most 1"),
        ([Bound("a", 20, geos="g0")], "no geos"),
        ([{"a": 5}], "must be a list of"),
        ([Booked("a", {"week": WEEKS[12:], "a": [1, 2]})], "not a planned period in row 2"),
        ([Booked("a", {"week": WEEKS[:1] * 2, "a": [1, 2]})], "twice"),
        ([Booked(["a", "b"], {"week": WEEKS[:1], "a": [1], "bb": [1]})], "no column 'b'"),
        ([Booked("tv", {"week": WEEKS[:1], "tv": [1]})], "'tv' is not a paid channel"),
        ([Booked("a", {"week": WEEKS[:1], "a": [-1]})], "negative"),
    ],
)
def test_an_impossible_or_faulty_set_is_refused_with_its_cause(concave, constraints, message):
    with pytest.raises(DataError, match=message):
        plan(concave, 50, *constraints)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(0, 1)] * 3}, "by name"),
        ({"constraints": Bound(geos="g0", upper=50)}, "by='geo'"),
        ({"constraints": Bound("a", 5, geos="g0"), "by": "geo"}, "national media"),
        ({"constraints": Bound(geos="g7", upper=50), "by": "geo"}, "'g7' is not a geo"),
        ({"constraints": Bound(geos="g0", upper=50), "bounds": {"b": 90}, "by": "geo"}, "overlap, in 'b' in 'g0'"),
        ({"constraints": Booked("a", {"week": WEEKS[:1] * 2, "geo": ["g0", "g1"], "a": [1, 2]})}, "national"),
        ({"constraints": Booked("b", {"week": WEEKS[:1], "region": ["g0"], "b": [1]}), "by": "geo"}, "no column 'geo'"),
    ],
)
def test_faulty_constraints_on_geos(by_geo, options, message):
    with pytest.raises(DataError, match=message):
        budget.allocate(by_geo, total=500, periods=13, **options)
