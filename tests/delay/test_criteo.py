import gzip

import numpy as np
import pytest

from jaxmta import DataError, delay

DAY = 86_400
FEATURES = ["3", "", *["0"] * 6, "00ab", "", *["ffe01d2c"] * 7]
ROWS = [["0", "90", *FEATURES], ["7", "", *FEATURES], ["10", str(31 * DAY), *[""] * 17], [str(40 * DAY), "", *FEATURES]]


def text(rows, end="\n"):
    return "".join("\t".join(row) + end for row in rows).encode()


@pytest.mark.parametrize("content", [text(ROWS), text(ROWS, "\r\n") + b"\r\n", gzip.compress(text(ROWS), mtime=0)])
def test_times_are_seconds_and_any_feature_may_be_empty(tmp_path, content):
    (tmp_path / "data.txt").write_bytes(content)
    clicks = delay.read_criteo(tmp_path / "data.txt")
    np.testing.assert_allclose(clicks.time * DAY, [90, 40 * DAY - 7, 40 * DAY - 10, 0], atol=1e-6)
    assert clicks.converted.tolist() == [True, False, False, False]
    assert clicks.counts["converted_after_window"] == 1
    np.testing.assert_array_equal(clicks.columns.numbers[0], [3, 3, np.nan, 3])
    levels, codes = clicks.columns.categories[0]
    assert levels.gather(codes).to_list() == ["00ab", "00ab", "", "00ab"]
    assert len(delay.read_criteo(tmp_path / "data.txt", as_of=60)) == 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROWS[0], ROWS[1][:-1]], "row 2 of data.txt does not have 19 cells"),
        ([ROWS[0], [*ROWS[1], "x"]], "row 2 of data.txt does not have 19 cells"),
        ([ROWS[0], ["50", "20", *FEATURES]], "before 'click_time' in row 2"),
        ([], "data.txt"),
    ],
)
def test_another_format_is_refused(tmp_path, rows, message):
    (tmp_path / "data.txt").write_bytes(text(rows))
    with pytest.raises(DataError, match=message):
        delay.read_criteo(tmp_path / "data.txt")
