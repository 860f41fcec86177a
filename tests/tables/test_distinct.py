import polars as pl
import pytest

from jaxmta import tables


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["b", "a", "b"], ["b", "a"]),
        ([" a", "7.0", "a", "", "7", None], ["a", "7", None]),
        ([2**62 + 1, None, 2**62, 2**62 + 1], [str(2**62 + 1), None, str(2**62)]),
        ([7.0, 0.5, None, 7.0], ["7", "0.5", None]),
        (pl.Series(["x ", "y", "x"], dtype=pl.Categorical), ["x", "y"]),
        ([None, None], [None]),
    ],
)
def test_distinct_values_spell_out_the_text(cells, values):
    table = tables.read({"id": cells, "row": range(len(cells))}, ["id", "row"])
    found, places = table.distinct("id")
    assert found.to_list() == values
    assert found.gather(places).to_list() == table.text("id").to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a > b", None, " > ", "b>>c ", "a"], [["a", "b"], [], [], ["b", "c"], ["a"]]),
        (['["a, b" × 2, "c>d"]', "[]"], [["a, b × 2", "c>d"], []]),
        (["[a > b]", "[c]"], [["a", "b"], ["c"]]),
        (["[a] > [b]", "[c]"], [["[a]", "[b]"], ["[c]"]]),
    ],
)
def test_items_are_numbered_across_blocks(monkeypatch, cells, expected):
    monkeypatch.setattr(tables.lists, "_BLOCK_ROWS", 2)
    items = tables.read({"x": cells, "row": range(len(cells))}, ["x", "row"]).items("x", ">")
    assert items.values.gather(items.places).to_list() == [item for row in expected for item in row]
    assert items.lengths.tolist() == list(map(len, expected))
    assert items.values.is_unique().all()


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64])
def test_values_that_first_appear_far_down_are_found(dtype):
    cells = pl.Series([row % 1500 for row in range(20_000)] + [None, 7, 9_999, None]).cast(dtype)
    found, places = tables.read({"id": cells}, ["id"]).distinct("id")
    assert found.equals(cells.unique(maintain_order=True).cast(pl.String))
    assert found.gather(places).equals(cells.cast(pl.String))
