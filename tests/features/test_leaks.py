import numpy as np
import polars as pl
import pytest

from jaxmta import DataError, FitWarning, features, tables

ROWS = 4000
random = np.random.default_rng(0)
BOUGHT = random.random(ROWS) < 0.05
NEARLY = BOUGHT ^ (random.random(ROWS) < 0.02)
AMOUNT = random.lognormal(size=ROWS)


def check(kind, values, outcome=BOUGHT, rows=None):
    fields = features.declare(**{kind: "feature"})
    table = tables.read(pl.DataFrame({"feature": values, "bought": outcome}), ["feature", "bought"])
    return features.check_leaks(table, features.read(table, fields), "bought", outcome, rows)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("categorical", BOUGHT),
        ("categorical", np.where(BOUGHT, "won", "lost")),
        ("categorical", np.where(BOUGHT, "won", "")),
        ("numeric", BOUGHT * 1.0),
        ("numeric", 1 - BOUGHT),
    ],
)
def test_a_copy_of_the_label_is_refused(kind, values):
    with pytest.raises(DataError, match=r"'feature'.* copy of the label 'bought'"):
        check(kind, values)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("categorical", NEARLY),
        ("categorical", [f"order {row}" if bought else None for row, bought in enumerate(BOUGHT)]),
        ("numeric", AMOUNT * BOUGHT),
        ("numeric", AMOUNT * NEARLY),
        ("numeric", [amount if bought else None for amount, bought in zip(AMOUNT, BOUGHT, strict=True)]),
        ("numeric", BOUGHT + random.normal(0, 0.1, ROWS)),
        ("lists", np.where(BOUGHT, "home|thank you", "home|search")),
        ("lists", [f"item {row}" if bought else None for row, bought in enumerate(BOUGHT)]),
    ],
)
def test_a_feature_that_nearly_gives_the_outcome_away_is_named(kind, values):
    with pytest.warns(FitWarning, match="'feature' nearly gives 'bought' away") as caught:
        messages = check(kind, values)
    assert messages == (str(caught[0].message),)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("categorical", np.arange(ROWS)),
        ("categorical", np.arange(ROWS) // 2),
        ("categorical", ["same"] * ROWS),
        ("numeric", AMOUNT),
        ("numeric", 2 * BOUGHT + random.normal(size=ROWS)),
        ("lists", [f"{row}|{row % 7}" for row in range(ROWS)]),
    ],
)
def test_unique_ids_and_strong_honest_features_pass(kind, values):
    assert check(kind, values) == ()


def test_the_check_can_be_limited_to_some_rows():
    clicked = BOUGHT | (np.arange(ROWS) % 20 == 0)
    assert check("categorical", clicked, rows=clicked) == ()


def test_on_a_handful_of_rows_only_the_same_cells_are_a_copy():
    outcome = np.array([True, True, False, False])
    assert check("categorical", ["a", "a", "b", "b"], outcome) == ()
    assert check("numeric", [1e300, 1e300, 0.0, 0.0], outcome) == ()
    with pytest.raises(DataError, match="copy of the label"):
        check("categorical", outcome, outcome)
