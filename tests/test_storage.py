import dataclasses
import datetime
import json

import numpy as np
import numpyro.distributions as dist
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import jaxmta
from jaxmta import DataError, distributions
from jaxmta.records import record


@record("tests.Box")
@dataclasses.dataclass(frozen=True)
class Box:
    content: object


def again(content, path):
    jaxmta.save(Box(content), path)
    return jaxmta.load(path).content


def test_values_come_back_with_their_types(tmp_path):
    plain = {"電視": (1, 2.5, None), 3: [True, datetime.date(2024, 1, 2), Box("x")], "part": float("inf")}
    frame = pl.DataFrame({"a": ["x", None], "b": [[1], []]})
    found, array, table = again([plain, np.float32([[1, 2]]), frame], tmp_path / "no suffix")
    assert found == plain and array.dtype == np.float32 and array.tolist() == [[1, 2]]
    assert_frame_equal(table, frame)
    assert [path.name for path in tmp_path.iterdir()] == ["no suffix"]


PRIORS = {
    "beta": (lambda: dist.Beta(2.0, 3.0), stats.beta(2, 3)),
    "gamma": (lambda: dist.Gamma(3.0, 2.0), stats.gamma(3, scale=0.5)),
    "half": (lambda: dist.HalfNormal(2.0), stats.halfnorm(scale=2)),
    "log": (lambda: dist.LogNormal(0.2, 0.6), stats.lognorm(0.6, scale=np.exp(0.2))),
    "normal": (lambda: dist.Normal(1.0, 2.0), stats.norm(1, 2)),
    "uniform": (lambda: dist.Uniform(0.25, 2.0), stats.uniform(0.25, 1.75)),
    "truncated": (lambda: dist.TruncatedNormal(1.0, 2.0, low=0.0), stats.truncnorm(-0.5, np.inf, 1, 2)),
    "inverse": (lambda: dist.InverseGamma(3.0, 2.0), stats.invgamma(3, scale=2)),
}


@pytest.mark.parametrize("name", PRIORS)
def test_distributions_are_saved_and_drawn_as_scipy_has_them(name, tmp_path):
    make, wanted = PRIORS[name]
    loaded = again(make(), tmp_path / "a.npz")
    assert float(loaded.log_prob(0.5)) == pytest.approx(wanted.logpdf(0.5), abs=1e-5)
    assert stats.kstest(distributions.draw(loaded, (2000,), np.random.default_rng(0)), wanted.cdf).pvalue > 1e-3


def test_a_failed_save_leaves_the_old_file(tmp_path):
    jaxmta.save(Box(1), tmp_path / "a.npz")
    with pytest.raises(ValueError, match="allow_pickle"):
        jaxmta.save(Box(np.array([{}])), tmp_path / "a.npz")
    assert jaxmta.load(tmp_path / "a.npz") == Box(1) and len(list(tmp_path.iterdir())) == 1
    with pytest.raises(DataError, match="Pass a fit first"):
        jaxmta.save("a.npz", Box(1))


def test_files_that_are_not_fits(tmp_path):
    def with_header(name, **header):
        np.savez(tmp_path / name, header=np.frombuffer(json.dumps(header).encode(), np.uint8))

    jaxmta.save(Box(np.arange(100)), tmp_path / "whole.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-40])
    np.savez(tmp_path / "foreign.npz", x=1)
    with_header("newer.npz", version=2, fit=None)
    with_header("unknown.npz", version=1, fit={"record": ["os.system", {}]})
    messages = {
        "cut": "damaged",
        "foreign": "damaged",
        "unknown": "damaged",
        "newer": "newer",
        "absent": "opened",
    }
    for name, message in messages.items():
        with pytest.raises(DataError, match=message):
            jaxmta.load(tmp_path / f"{name}.npz")
