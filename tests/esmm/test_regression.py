"""The logistic regressions that a small fit blends in, against scikit-learn and known variances."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from jaxmta import esmm, features
from jaxmta.esmm import regression
from jaxmta.esmm.dataset import to_batch


@pytest.fixture(scope="module")
def case():
    """One field with effects of variance 1, one with none, and a list and a number."""
    random = np.random.default_rng(0)
    strong, idle, first, second = random.integers(100, size=(4, 8000))
    click = random.random(8000) < expit(random.normal(size=100)[strong])
    table = pl.DataFrame({"strong": strong, "idle": idle, "x": random.normal(size=8000), "w": random.random(8000) * 2})
    table = table.with_columns(seen=np.c_[first, second] % 5, click=click, sale=click & (random.random(8000) < 0.3))
    kinds = {"categorical": ["strong", "idle"], "numeric": "x", "lists": "seen"}
    (piece,) = esmm.read(table, click="click", conversion="sale", weight="w", **kinds).pieces
    encoder = features.learn(piece.columns)
    batch = to_batch(encoder, piece)
    return batch, encoder, regression.regress(batch, encoder)


def test_each_field_gets_its_own_penalty(case):
    _, encoder, fitted = case
    strong, idle = fitted.variances[encoder.offsets[:2], 0]
    assert strong == pytest.approx(1, rel=0.35)
    assert idle < 0.15


def test_under_those_penalties_the_click_model_is_scikit_learns(case):
    batch, encoder, fitted = case
    rows = batch.features
    dense = np.zeros((8000, encoder.size))
    np.add.at(dense, (np.arange(8000)[:, None], rows.indices), 1)
    np.add.at(dense, (np.arange(8000)[:, None], rows.items.reshape(-1, 2)), 0.5)
    scaled = np.hstack([dense, rows.numbers]) * np.sqrt(fitted.variances[:-2, 0])
    reference = LogisticRegression(solver="newton-cholesky").fit(scaled, batch.click, batch.weight)
    logits = regression.design(rows, encoder.size) @ fitted.coefficients()
    np.testing.assert_allclose(logits[:, 0], reference.decision_function(scaled), atol=0.02)
    assert expit(logits[:, 1]).mean() == pytest.approx(0.3, abs=0.03)
