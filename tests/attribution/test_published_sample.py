"""Exact credit for the sample that comes with ChannelAttribution. Its licence keeps it out of this project.

To run these, export its `PathData` as a CSV file and name that file in `JAXMTA_PATH_DATA`.
"""

import os

import pytest

from jaxmta import attribution


@pytest.fixture(scope="module")
def sample():
    file = os.environ.get("JAXMTA_PATH_DATA") or pytest.skip("JAXMTA_PATH_DATA is not set")
    columns = {"conversions": "total_conversions", "nulls": "total_null", "value": "total_conversion_value"}
    return attribution.read_paths(file, path="path", **columns)


@pytest.mark.parametrize(
    ("order", "effects"),
    [(1, [0.558399, 0.264039, 0.028663]), (2, [0.547803, 0.237910, 0.025942]), (3, [0.546420, 0.228673, 0.025119])],
)
def test_removal_effects(sample, order, effects):
    found = dict(zip(sample.channels, attribution.markov(sample, order=order).removal_effect, strict=True))
    assert [found[name] for name in ("alpha", "beta", "kappa")] == pytest.approx(effects, abs=1e-6)


def test_alphas_credit(sample):
    alpha, rules = sample.channels.index("alpha"), (attribution.first_touch, attribution.last_touch, attribution.linear)
    assert [rule(sample).conversions[alpha] for rule in rules] == pytest.approx([6308, 8447, 7574.719], abs=1e-3)
    assert attribution.markov(sample).value[alpha] == pytest.approx(18799.171, abs=1e-3)
