"""One log and one shape of network, so that the tests share their compiled programs."""

import functools

import jax
import pytest

from jaxmta import esmm, simulate


@pytest.fixture
def quick_compiling(monkeypatch):
    """For programs that do little work, here and in any process that the test starts."""
    before = jax.config.read("jax_disable_most_optimizations")
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session")
def log():
    return simulate.impressions(80_000, fields={"device": 3, "campaign": 40, "site": 300}, key=1)


@pytest.fixture(scope="session")
def read(log):
    features = {"categorical": log.categorical, "numeric": "price", "lists": "interests"}
    return functools.partial(esmm.read, click="click", conversion="conversion", **features)


@pytest.fixture(scope="session")
def fitted(read):
    return lambda source, **options: esmm.fit(read(source), **{"batch_size": 512} | options)


@pytest.fixture(scope="session")
def fit(log, read):
    return esmm.fit(read(log.table[:60_000]))


@pytest.fixture(scope="session")
def rest(log):
    return log.table[60_000:]


@pytest.fixture(scope="session")
def write_ali_ccp():
    """Writes rows of cells, whose last is a list of (field, id, weight), in the raw format."""

    def write(path, rows):
        lines = (
            ",".join([*map(str, cells), str(len(features)), "\x01".join("{}\x02{}\x03{}".format(*f) for f in features)])
            for *cells, features in rows
        )
        path.write_text("\n".join(lines) + "\n")
        return path

    return write
