"""The simulated event logs that the attribution benchmarks share. Big ones are slow to make, so they can be kept."""

import contextlib
import tempfile
from pathlib import Path

from benchmarks import harness
from jaxmta import attribution, simulate

COLUMNS = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}


def parser(description):
    options = harness.parser(description)
    options.add_argument("--folder", type=Path, help="keep the simulated files here, and use them again")
    return options


@contextlib.contextmanager
def folder(options):
    with tempfile.TemporaryDirectory() as name:
        yield options.folder or Path(name)


def log_file(folder, journeys, channels):
    """A Parquet log in order of time, of about 5.2 events a journey."""
    path = folder / f"log-{journeys}-{channels}.parquet"
    if not path.exists():
        simulate.journeys(journeys, channels).table.write_parquet(path)
    return path


def read(log):
    return attribution.read_events(log, **COLUMNS)
