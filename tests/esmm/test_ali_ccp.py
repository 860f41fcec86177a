"""Files in the format of raw Ali-CCP."""

import pytest

from jaxmta import DataError, esmm

COMMON = [
    ("u1", [("101", "31", 1.0), ("109_14", "7", 2.3), ("109_14", "8", 0.7)]),
    ("u2", [("101", "032", 1.0)]),
    ("u3", []),
]
SKELETON = [
    (1, 0, 0, "u2", [("205", "90", 1.0), ("210", "5", 1.0), ("853", "6", 1.5), ("210", "4", 1.0), ("853", "3", 1.0)]),
    (2, 1, 1, "u1", [("205", "91", 1.0), ("109_14", "9", 1.0)]),
    (3, 1, 0, "u3", []),
]


@pytest.fixture
def paths(tmp_path, write_ali_ccp):
    return write_ali_ccp(tmp_path / "skeleton.csv", SKELETON), write_ali_ccp(tmp_path / "common.csv", COMMON)


@pytest.mark.parametrize("opening, ending", [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_the_two_files_are_joined_in_the_skeletons_order(paths, opening, ending):
    for path in paths:
        path.write_bytes((opening + path.read_text().replace("\n", ending)).encode())
    log = esmm.read_ali_ccp(*paths)
    ((columns, click, conversion, *_),) = log.pieces
    single = dict(zip(log.fields.categorical, columns.categories, strict=True))
    lists = dict(zip(log.fields.lists, columns.lists, strict=True))
    assert (click.tolist(), conversion.tolist()) == ([False, True, True], [False, True, False])
    assert single["101"].levels[single["101"].codes].to_list() == ["032", "31", ""]
    assert single["205"].levels[single["205"].codes].to_list() == ["90", "91", ""]
    for name, items, lengths in [
        ("109_14", ["", "7", "8", "9", ""], [1, 3, 1]),
        ("210", ["5", "4", "", ""], [2, 1, 1]),
    ]:
        (levels, codes), counts = lists[name]
        assert (levels[codes].to_list(), counts.tolist()) == (items, lengths)
    assert columns.numbers[log.fields.numeric.index("853_weight")].tolist() == [2.5, 0, 0]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (0, "u3", "u9", "row 3 of skeleton.csv names common features that common.csv lacks"),
        (0, "u1,2", "u1,3", "row 2 of skeleton.csv does not have as many features"),
        (0, "2,1,1", "2,1,5", "'conversion' of skeleton.csv is neither yes nor no in row 2"),
        (0, "3,1,0,", "", "row 3 of skeleton.csv does not have the 6 cells"),
        (1, "u2", "u1", "row 2 of common.csv repeats the id"),
        (1, "\x032.3", "\x03", "row 1 of common.csv has a feature that is not"),
        (1, "109_14", "999", "row 1 of common.csv has a field that is none of"),
    ],
)
def test_a_damaged_row_is_named(paths, file, old, new, message):
    paths[file].write_text(paths[file].read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        esmm.read_ali_ccp(*paths)


def test_swapped_missing_and_empty_files_are_refused(paths):
    with pytest.raises(DataError, match="does not have the 3 cells"):
        esmm.read_ali_ccp(*paths[::-1])
    with pytest.raises(DataError, match="there is no file"):
        esmm.read_ali_ccp("absent.csv", paths[1])
    paths[0].write_text("\n")
    with pytest.raises(DataError, match="no rows"):
        esmm.read_ali_ccp(*paths)
