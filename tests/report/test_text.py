"""Numbers read back as themselves, names stay apart, and a notebook shows both as text."""

import html
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmta import attribution
from jaxmta.report import cells, words
from jaxmta.report.page import Column, Table
from jaxmta.report.plots import labels

SIZES = st.floats(1e-9, 1e15) | st.floats(-1e15, -1e-9)


def value(text):
    figure, _, name = text.replace(",", "").partition(" ")
    return float(figure) * {"": 1, "million": 1e6, "billion": 1e9, "trillion": 1e12}[name]


@pytest.mark.parametrize(
    ("found", "right"),
    [
        (words.about(999_960), "1.00 million"),
        (words.about(2e6), "2 million"),
        (words.about(12_345), "12,300"),
        (words.about(-0.031249), "-0.0312"),
        (words.exact(19_784.9999999), "19,785"),
        (words.exact(100), "100"),
        (words.percent(0.9991), "over 99%"),
        (words.percent(1), "100%"),
        (words.change(99.9, 100), "0%"),
        (words.change(5, 0), "new"),
        (words.duration(1 / 24), "1 hour"),
        (words.duration(1000), "2.7 years"),
        (words.listed("abcdefg"), "a, b, c, d, e and 2 more"),
        (words.Range(1_000_456, 1_000_123, 1_000_789).span, "1.00012 million to 1.00079 million"),
        (words.Range(1.297, 0.972, 1.754).phrase("each"), "1.30 each (90% range: 0.97 to 1.75)"),
    ],
)
def test_wording(found, right):
    assert found == right


@given(SIZES, st.floats(1e-4, 100))
def test_an_estimate_is_rounded_by_less_than_a_twentieth_of_itself_and_of_its_range(mean, spread):
    width = spread * abs(mean)
    assert (
        abs(value(words.Range(mean, mean - width / 3, mean + 2 * width / 3).figure) - mean)
        <= min(width, abs(mean)) / 19
    )


@given(st.lists(SIZES, min_size=1, max_size=6))
def test_a_cell_is_its_value_to_the_digits_shown(values):
    (column,) = cells.columns(Table("", "", pl.DataFrame({"x": values}), [Column("X", "x"), Column("Y", "absent")]))
    for text, number in zip(column.values, values, strict=True):
        assert abs(value(text) - number) <= 0.51 * 10 ** -len(text.partition(".")[2]) + 1e-9 * abs(number)


@given(st.lists(st.text(max_size=8), min_size=1, max_size=5, unique=True), st.integers(0, 90), st.sampled_from("a電"))
def test_names_fit_on_two_lines_and_stay_apart_wherever_they_differ(middles, length, letter):
    fitted = labels.fitted([letter * length + middle + letter * length for middle in middles], 30)
    assert len(set(fitted)) == len(middles)
    assert all(len(name.split("\n")) <= 2 and len(name) <= 66 for name in fitted)


def test_a_long_name_keeps_the_word_that_sets_it_apart():
    names = [f"{'Brand campaign ' * 5}{place} {'always on ' * 6}" for place in ("Canada", "Japan")]
    canada, japan = labels.fitted(names, 30)
    assert "Canada" in canada and "Japan" in japan


def test_a_notebook_shows_a_result_s_own_text_and_tables_escaped(journeys, odd, plan, fit, delay_fit, esmm_fit):
    methods = {"<b>": attribution.linear, "last": attribution.last_touch}
    with pl.Config(tbl_rows=1, ascii_tables=True):
        shown = attribution.last_touch(journeys)._repr_html_()
        assert pl.Config.state()["POLARS_FMT_MAX_ROWS"] == "1"
    assert f"<tr><td>{html.escape(odd)}</td><td>600</td><td>1,200</td><td>0.6000</td></tr>" in shown
    assert "<th>channel</th>" in shown and "mathjax_ignore" in shown
    tables = {
        attribution.compare(journeys, methods=methods, resamples=0): 2,
        plan: 1,
        esmm_fit: 1,
        fit: 0,
        delay_fit: 0,
    }
    for result, count in tables.items():
        shown = result._repr_html_()
        assert shown.count("<table>") == count and html.escape(repr(result)[:10]) in shown
        assert set(re.findall(r"<(\w+)", shown)) <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
