"""One log with a spike and a long tail, and its default fit.

Compiling is most of these tests' time. Logs with one field and up to 4,096 distinct rows share their programs.
"""

import numpy as np
import polars as pl
import pytest

from jaxmta import delay, simulate


@pytest.fixture(scope="session")
def spiky():
    shape = {"spike": 0.45, "tail": "weibull", "mean_delay": 6}
    return simulate.clicks(40_000, days=30, probability=0.2, categorical={"campaign": 3}, numeric=(), **shape)


@pytest.fixture(scope="session")
def spiky_table(spiky):
    """The log to the hour, with a cost and a column that is no feature."""
    rows = np.arange(len(spiky.table))
    table = spiky.table.with_columns(cost=0.5 + rows % 3, region=np.array(["north", "south"])[rows % 2])
    return table.with_columns(pl.col("clicked", "bought").dt.truncate("1h"))


@pytest.fixture(scope="session")
def read_spiky(spiky_table):
    def read(table=spiky_table, **options):
        roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": "campaign"}
        return delay.read(table, **{"as_of": "2024-01-30", **roles, **options})

    return read


@pytest.fixture(scope="session")
def spiky_clicks(read_spiky):
    return read_spiky(groups="region", cost="cost")


@pytest.fixture(scope="session")
def spiky_fit(spiky_clicks):
    return delay.fit(spiky_clicks)
