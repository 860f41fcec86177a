"""What an earlier version saved still opens, and gives the answers that it gave then."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import records
from tests.saved.make import FOLDER, MAKERS, answers

REMEDY = "Add a maker to make.py, and run it. Only checkpoints, work arrays and users' own functions are left out."


@pytest.mark.parametrize("name", MAKERS)
def test_an_old_result_gives_its_old_answers(name):
    wanted = json.loads((FOLDER / f"{name}.json").read_text())
    for table, old in zip(answers(jaxmta.load(FOLDER / f"{name}.npz")), wanted, strict=True):
        assert_frame_equal(pl.DataFrame(table).select(list(old)), pl.DataFrame(old), rel_tol=1e-4)


def test_every_kind_of_record_is_in_some_file():
    saved = b"".join(path.read_bytes() for path in FOLDER.glob("*.npz"))
    absent = {name for name in records.CLASSES if f'"{name}"'.encode() not in saved and not name.startswith("tests.")}
    assert absent <= {"esmm.Checkpoint", "esmm.Progress", "esmm.Scored", "budget.Layout", "mmm.Part"}, REMEDY
