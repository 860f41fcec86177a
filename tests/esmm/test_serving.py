"""The scorer, against `predict`."""

import jax
import numpy as np
import polars as pl
import pytest

import jaxmta
from jaxmta import DataError, esmm


@pytest.fixture(scope="module")
def scorer(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("serving") / "scorer"
    jaxmta.save(esmm.scorer(fit), path)
    return jaxmta.load(path)


def test_a_loaded_scorer_gives_the_predictions_and_new_sizes_compile_nothing(fit, rest, scorer, compilations):
    expected = esmm.predict(fit, rest).to_numpy()
    for sizes in ((1, 100, 10_000), (2, 3, 15, 33, 255, 300, 4097, 9999)):
        compilations.clear()
        for size in sizes:
            np.testing.assert_allclose(np.transpose(scorer(scorer.encoder(rest[:size]))), expected[:size], rtol=1e-4)
    assert not compilations
    assert scorer(scorer.encoder(rest[:1]).take(np.arange(0))).ctr.shape == (0,)


def test_the_exported_program_runs_by_itself_on_a_list_of_any_length(fit, rest, scorer):
    rows = rest[:3].with_columns(interests=pl.Series(["1|2", None, "|".join("3" * 500)]))
    exported = jax.export.deserialize(bytearray(scorer.program))
    assert {"cpu", "cuda", "tpu"} <= set(exported.platforms)
    found = exported.call(scorer.weights, *scorer.encoder(rows))
    np.testing.assert_allclose(found.T, esmm.predict(fit, rows), rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows._replace(indices=rows.indices[:, ::-1]), "does not belong to field 'device'"),
        (lambda rows: rows._replace(indices=rows.indices + 0.5), "whole numbers"),
        (lambda rows: rows._replace(items=rows.items + 10**6), "does not belong to field 'interests'"),
        (lambda rows: rows._replace(items=rows.items[:1]), "do not fit their 1 items"),
        (lambda rows: rows._replace(indices=rows.indices[0]), "shapes"),
        (lambda rows: rows._replace(items=None, lengths=None), "shapes"),
        (lambda rows: rows._replace(numbers=rows.numbers * np.nan), "not all finite"),
        (lambda rows: rows.indices, r"scorer\.encoder\(source\)"),
    ],
)
def test_arrays_that_the_encoder_could_not_have_made_are_refused(rest, scorer, change, message):
    with pytest.raises(DataError, match=message):
        scorer(change(scorer.encoder(rest[:4])))


def test_the_program_names_no_file_of_the_machine_that_made_it(scorer):
    assert b".py" not in scorer.program.tobytes()
