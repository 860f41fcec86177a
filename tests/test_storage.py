import contextlib
import dataclasses
import datetime
import io
import json
import os
import zipfile

import numpy as np
import numpyro.distributions as dist
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import jaxmta
from jaxmta import DataError
from jaxmta.mmm import prior_draws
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
    assert (
        stats.kstest(prior_draws.of_distribution(loaded, (2000,), np.random.default_rng(0)), wanted.cdf).pvalue > 1e-3
    )


def test_a_failed_save_leaves_the_old_file(tmp_path):
    jaxmta.save(Box(1), tmp_path / "a.npz")
    with pytest.raises(ValueError, match="allow_pickle"):
        jaxmta.save(Box(np.array([{}])), tmp_path / "a.npz")
    assert jaxmta.load(tmp_path / "a.npz") == Box(1) and len(list(tmp_path.iterdir())) == 1
    with pytest.raises(DataError, match="Pass a fit first"):
        jaxmta.save("a.npz", Box(1))


def test_a_save_keeps_permissions_and_links_and_spares_what_is_no_file(tmp_path):
    jaxmta.save(Box(1), tmp_path / "a.npz")
    (tmp_path / "a.npz").chmod(0o600)
    (tmp_path / "link.npz").symlink_to(tmp_path / "a.npz")
    jaxmta.save(Box(2), tmp_path / "link.npz")
    assert jaxmta.load(tmp_path / "a.npz") == Box(2) and (tmp_path / "a.npz").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(DataError, match="folder or a device"):
            jaxmta.save(Box(1), path)


class Trap:
    """Unpickling it makes a folder."""

    def __reduce__(self):
        return os.mkdir, ("sprung",)


def npy(array, **header):
    file = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array) | header)
        file.write(array.tobytes())
    else:
        np.save(file, array)
    return file.getvalue()


def boxed(content):
    return {"record": ["tests.Box", {"content": content}]}


def prior(name, **arguments):
    return boxed({"distribution": {"tuple": [name, {"dict": [list(pair) for pair in arguments.items()]}]}})


ARRAY = boxed({"array": "a"})
FOREIGN = {
    "no record": ({"fit": 3}, b""),
    "another format": ({"fit": boxed(1), "format": "other"}, b""),
    "a function as a record": ({"fit": {"record": ["os.mkdir", {"path": "sprung"}]}}, b""),
    "a function as a distribution": ({"fit": prior("biject_to")}, b""),
    "a size as a parameter": ({"fit": prior("LKJ", dimension=10**6)}, b""),
    "a missing field": ({"fit": {"record": ["tests.Box", {}]}}, b""),
    "fields that are no dict": ({"fit": {"record": ["tests.Box", ["content"]]}}, b""),
    "a pickle": ({"fit": ARRAY}, npy(np.array([Trap()]))),
    "a huge shape": ({"fit": ARRAY}, npy(np.zeros(2), shape=(10**12,))),
    "a small shape": ({"fit": ARRAY}, npy(np.zeros(2), shape=(1,))),
    "one array many times": ({"fit": boxed({"list": [{"array": "a"}] * 2})}, npy(np.zeros(2))),
    "no frame": ({"fit": boxed({"frame": "a"})}, npy(np.frombuffer(b"ARROW1\0\0 junk ARROW1", np.uint8))),
    "compressed": ({"fit": ARRAY}, npy(np.zeros(10**5))),
}
NEWER = {
    "format 2": ({"fit": None, "version": 2}, b""),
    "'delay.Later'": ({"fit": {"record": ["delay.Later", {}]}}, b""),
    "field 'later'": ({"fit": {"record": ["tests.Box", {"content": 1, "later": 2}]}}, b""),
}


@pytest.mark.parametrize("name", ["whole", *FOREIGN, *NEWER])
def test_files_that_this_version_did_not_write(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, array = (FOREIGN | NEWER).get(name, ({"fit": ARRAY}, npy(np.ones(1))))
    text = json.dumps({"format": "jaxmta", "version": 1} | header).encode()
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED * (name == "compressed")) as archive:
        archive.writestr("header.npy", npy(np.frombuffer(text, np.uint8)))
        archive.writestr("a.npy", array)
    if name == "whole":
        assert jaxmta.load("a.npz").content.tolist() == [1]
    else:
        with pytest.raises(DataError, match=f"{name}, so a newer jaxmta" if name in NEWER else "not a fit that jaxmta"):
            jaxmta.load("a.npz")
    assert os.listdir() == ["a.npz"]


def test_a_damaged_file_is_refused_or_reads_as_it_was(tmp_path):
    jaxmta.save(Box([np.arange(5), pl.DataFrame({"a": ["x"]})]), path := tmp_path / "a.npz")
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]):
            path.write_bytes(content)
            with contextlib.suppress(DataError):
                array, frame = jaxmta.load(path).content
                assert len(content) == len(whole) and array.tolist() == [0, 1, 2, 3, 4] and frame.rows() == [("x",)]
    with pytest.raises(DataError, match="cannot be opened"):
        jaxmta.load(tmp_path / "absent.npz")
