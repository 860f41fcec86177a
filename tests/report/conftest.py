"""One small result of each kind, and a report's text as a reader would find it."""

import dataclasses
import html.parser

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from jaxmta import attribution, budget, delay, esmm, report, simulate
from jaxmta.report import document, svg

ODD = "<script>alert(1)</script> $x$ 電視"
SPEND = {ODD: np.tile([120.0, 0, 0, 120], 15), "_b": np.tile([10.0, 40], 30), "c": np.tile([5.0, 25], 30)}
BETA = np.array([70.0, 55, 20]) * np.random.default_rng(0).lognormal(0, [0.1, 0.6, 0.1], (8, 3))


@pytest.fixture(scope="session")
def odd():
    return ODD


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="session")
def paths():
    """Journeys from rows of (path, conversions, nulls, value), whose touches are split by `~`."""

    def read(*rows):
        names = ["path", "conversions", "nulls", "value"][: len(rows[0])]
        frame = pl.DataFrame(rows, names, orient="row")
        return attribution.read_paths(frame, **{name: name for name in names}, separator="~")

    return read


@pytest.fixture(scope="session")
def journeys(paths):
    """Of 1,000 conversions worth 2 each, last touch gives 600, 300 and 100."""
    return paths((ODD, 400, 400, 800), (f"_b~{ODD}", 200, 100, 400), ("_b", 300, 5000, 600), ("_b~c", 100, 50, 200))


@pytest.fixture(scope="session")
def clicks():
    log = simulate.clicks(3000, days=20, probability=0.2, categorical={"campaign": 3}, numeric=())
    times = {"click_time": "clicked", "conversion_time": "bought", "as_of": log.as_of}
    return delay.read(log.table.with_columns(cost=0.5), **times, categorical="campaign", cost="cost")


@pytest.fixture(scope="session")
def delay_fit(clicks):
    return delay.fit(clicks, distribution="exponential", penalty=1.0)


@pytest.fixture(scope="session")
def impressions():
    return simulate.impressions(12_000, fields={"device": 3, "site": 20}).table


@pytest.fixture(scope="session")
def esmm_fit(impressions):
    log = esmm.read(impressions[:9000], click="click", conversion="conversion", categorical=["device", "site"])
    return esmm.fit(log, network=esmm.Network(hidden=(8,), linear=False))


@pytest.fixture(scope="session")
def make_fit(known_fit):
    """Three channels whose curves are set by hand."""

    def make(scale=1, by_geo=(1,), **options):
        spend = {name: np.outer(amounts, by_geo) for name, amounts in SPEND.items()}
        fit = known_fit(spend, half=np.array([80.0, 30, 10]), beta=scale * BETA, **options)
        ones = {name: np.ones(draws.shape[2:]) for name, draws in fit.draws.items()}
        ess = {name: 1e3 * values for name, values in ones.items()}
        return dataclasses.replace(fit, convergence=fit.convergence._replace(r_hat=ones, ess=ess))

    return make


@pytest.fixture(scope="session")
def fit(make_fit):
    return make_fit()


@pytest.fixture(scope="session")
def plan(fit):
    return budget.allocate(fit, total=1300, periods=13)


class Reader(html.parser.HTMLParser):
    """The text of each section outside its charts, the tags, and the cells of each table's rows."""

    def __init__(self, page):
        super().__init__()
        self.text, self.tags, self.rows, self._section, self._in_cell = {}, set(), [], "head", False
        self.feed(page)
        self.text = {name: " ".join(text.split()) for name, text in self.text.items()}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._section = dict(attributes)["id"] if tag == "section" else tag if tag == "footer" else self._section
        self.rows += [[]] * (tag == "tr")
        self._in_cell = tag in ("td", "th", "small") and self._section == "tables"

    def handle_data(self, text):
        self.text[self._section] = f"{self.text.get(self._section, '')} {text}"
        if self._in_cell and text.strip():
            self.rows[-1].append(text)


@pytest.fixture
def read(monkeypatch):
    """A result's report, with its charts left blank unless they are asked for."""

    def open_report(result, drawn=False, **options):
        monkeypatch.setitem(document._template().globals, "drawn", svg.drawn if drawn else lambda *_, **__: "")
        return Reader(report.html(result, **options))

    return open_report
