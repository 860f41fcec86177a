"""Small journeys for the attribution tests."""

import polars as pl
import pytest

from jaxmta import attribution, simulate


@pytest.fixture(scope="session")
def from_rows():
    """Journeys from rows of (path, conversions, nulls) and perhaps value."""

    def read(*rows, **options):
        names = ["path", "conversions", "nulls", "value"][: len(rows[0])]
        frame = pl.DataFrame(dict(zip(names, zip(*rows, strict=True), strict=True)), strict=False)
        return attribution.read_paths(frame, **{name: name for name in names}, **options)

    return read


@pytest.fixture(scope="session")
def world():
    return simulate.journeys(20_000, channels=6, key=1)


@pytest.fixture(scope="session")
def simulated(world):
    columns = {"user": "user", "time": "time", "channel": "channel"}
    return attribution.read_events(world.table, **columns, conversion="converted", value="revenue")


@pytest.fixture(scope="session")
def one_by_one(world, simulated):
    """The simulated journeys as the paper has them, made by polars alone: touches by user and channel."""
    touches = [(pl.col("channel") == name).sum().alias(name) for name in simulated.channels]
    users = world.table.group_by("user").agg(*touches, pl.col("converted").any()).sort("user")
    return users.select(simulated.channels).to_numpy().astype(float), users["converted"].to_numpy()
