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
