"""What `read` and `fit` refuse or warn of, and the simulator's own truth."""

import flax.linen as nn
import numpy as np
import polars as pl
import pytest

from jaxmta import DataError, FitWarning, esmm, simulate

TABLE = simulate.impressions(3000, conversion_rate=0.2).table


def read(table=TABLE, **options):
    return esmm.read(table, **{"click": "click", "conversion": "conversion", "categorical": "site"} | options)


def test_flags_are_read_however_they_are_spelt(tmp_path):
    spelt = TABLE.with_columns(
        pl.col("click").replace_strict({0: "No", 1: "Yes"}),
        pl.col("conversion").replace_strict({0: None, 1: "TRUE"}),
    )
    spelt.write_csv(tmp_path / "log.csv", separator=";")
    log = read(tmp_path / "log.csv")
    (piece,) = log.pieces
    np.testing.assert_array_equal([piece.click, piece.conversion], TABLE.select("click", "conversion").to_numpy().T)


@pytest.mark.parametrize("label", ["click", "conversion"])
def test_the_label_or_a_copy_among_the_features_is_an_error(label):
    with pytest.raises(DataError, match=f"'{label}' is the label"):
        read(numeric=label)
    with pytest.raises(DataError, match=f"'copy'.* is a copy of the label '{label}'"):
        read(TABLE.with_columns(copy=pl.col(label).replace_strict({0: "a", 1: "b"})), categorical="copy")


@pytest.mark.parametrize(
    "revenue",
    [pl.when(pl.col("conversion") == 1).then("price"), pl.col("conversion") * pl.col("price")],
    ids=["by being empty", "by its value"],
)
def test_a_feature_that_nearly_gives_the_outcome_away_is_warned_of(revenue):
    table = TABLE.with_columns(revenue=pl.when(pl.int_range(3000) < 30).then("price").otherwise(revenue))
    with pytest.warns(FitWarning, match="'revenue' nearly gives 'conversion' away"):
        assert len(read(table, numeric="revenue").warnings) == 1


def test_swapped_labels_are_warned_of():
    with pytest.warns(FitWarning, match="not swapped"):
        log = read(click="conversion", conversion="click")
    assert log.summary.conversions_without_click == TABLE["click"].sum() - TABLE["conversion"].sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": ()}, "from 1 to 2,000 features, not 0"),
        ({"conversion": "click"}, "click, conversion or weight names"),
        ({"click": ["click"]}, "name of one column"),
        ({"click": "price"}, "column 'price'.* row 1"),
        ({"numeric": "cost"}, "'cost'"),
        ({"weight": "site"}, "'site' is the label"),
        ({"weight": 2}, "weight=2 must be the name"),
    ],
)
def test_read_refuses(options, message):
    with pytest.raises(DataError, match=message):
        read(**options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.filter(click=0), "'click' marks 0 of"),
        (TABLE.filter(click=1), "clicked or not"),
        (TABLE.filter(conversion=0), "'conversion' marks 0 of"),
        (TABLE.with_columns(conversion="click"), r"'conversion' marks (\d+) of \1 clicks"),
        (TABLE[:10], "too few"),
    ],
)
def test_fit_refuses_a_log_that_can_teach_nothing(table, message):
    with pytest.raises(DataError, match=message):
        esmm.fit(read(table))


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 0},
        {"batch_size": 0.5},
        {"batch_size": 2**20, "network": esmm.Network(hidden=[8192])},
        {"network": (200, 80)},
        {"training": None},
        {"checkpoint": "no/such/folder/file"},
        {"checkpoint": "."},
        {"hash_buckets": 1},
        {"key": -1},
        {"mesh": 4},
    ],
    ids=str,
)
def test_fit_refuses_bad_options_by_name(options):
    with pytest.raises(DataError, match=next(iter(options))):
        esmm.fit(read(), **options)


@pytest.mark.parametrize(
    ("group", "option", "value"),
    [
        (esmm.Network, "embedding_size", 0),
        (esmm.Network, "hidden", 200),
        (esmm.Network, "hidden", (200, 0)),
        (esmm.Network, "tower", nn.Dense),
        (esmm.Network, "linear", "yes"),
        (esmm.Training, "optimizer", "adam"),
        (esmm.Training, "embedding_rate", 0),
        (esmm.Training, "keep_unclicked", 0),
        (esmm.Training, "keep_unclicked", 10),
        (esmm.Training, "inverse_propensity", -1),
        (esmm.Training, "balance", 0),
    ],
)
def test_a_group_of_options_refuses_a_bad_one_by_name(group, option, value):
    with pytest.raises(DataError, match=option):
        group(**{option: value})


@pytest.mark.parametrize(
    "network",
    [{"tower": nn.Dense(2)}, {"bottom": nn.Dropout(0.5, deterministic=False)}, {"bottom": nn.BatchNorm(False)}],
    ids=["two logits", "random", "state"],
)
def test_a_module_that_cannot_be_trained_is_refused(network):
    with pytest.raises(DataError, match="the tower or bottom cannot be used"):
        esmm.fit(read(), network=esmm.Network(**network))


def test_weights_must_be_numbers_that_leave_every_outcome_in():
    for weight, message in ((-1, "is negative in row 1"), (None, "is empty in row 1")):
        with pytest.raises(DataError, match=f"'w' .*{message}"):
            read(TABLE.with_columns(w=pl.lit(weight, pl.Float64)), weight="w")
    with pytest.raises(DataError, match="every row with a conversion a weight of 0"):
        esmm.fit(read(TABLE.with_columns(w=1 - pl.col("conversion")), weight="w"))


def test_counts_of_merged_rows_are_refused_as_weights():
    merged = TABLE.group_by("campaign", "click", "conversion", maintain_order=True).len("n")
    with pytest.raises(DataError, match=r"'n' seems to count merged impressions.*Repeat each row"):
        esmm.fit(read(merged, categorical="campaign", weight="n"))


def test_a_leak_is_found_though_the_first_shard_has_no_click(tmp_path):
    leaking = TABLE.with_columns(copy="click")
    leaking.filter(click=0).write_parquet(tmp_path / "a.parquet")
    leaking.write_parquet(tmp_path / "b.parquet")
    with pytest.raises(DataError, match="is a copy of the label 'click'"):
        read(tmp_path / "*.parquet", categorical="copy")


def test_arguments_of_the_wrong_kind_are_named():
    with pytest.raises(DataError, match=r"what esmm\.read returns"):
        esmm.fit(TABLE)
    with pytest.raises(DataError, match="not an ESMM fit"):
        esmm.predict(read(), TABLE)
    with pytest.raises(DataError, match="same options"):
        esmm.fit(read(), validation=read(categorical="device"))


def test_the_simulated_labels_follow_the_truth_and_clicks_are_a_biased_sample():
    log = simulate.impressions(100_000, click_rate=0.2, conversion_rate=0.3)
    both = log.table.select("click", "conversion").hstack(log.truth)
    assert (both["ctr"].mean(), both["ctcvr"].mean()) == pytest.approx((0.2, 0.06))
    for rows, label, chance in ((both, "click", "ctr"), (both.filter(click=1), "conversion", "cvr")):
        fifths = rows.group_by(pl.col(chance).rank("ordinal").alias("fifth") * 5 // (len(rows) + 1)).mean()
        np.testing.assert_allclose(fifths[label], fifths[chance], atol=0.025)
    assert both.filter(click=0)["conversion"].sum() == 0
    assert both.filter(click=1)["cvr"].mean() > 1.2 * both.filter(click=0)["cvr"].mean()
    assert simulate.impressions(3000, conversion_rate=0.2).table.equals(TABLE)
