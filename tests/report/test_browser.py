"""Reports in headless Chromium. The test is skipped without it, unless JAXMTA_NEEDS_BROWSER is set."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from jaxmta import attribution, report

CHROMIUM = shutil.which("chromium")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"

pytestmark = pytest.mark.skipif(
    CHROMIUM is None and not os.environ.get("JAXMTA_NEEDS_BROWSER"), reason="needs `chromium` on PATH"
)


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "JAXMTA_NEEDS_BROWSER is set, and there is no `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET.split(), "--disable-sync"])


@pytest.mark.parametrize(("kind", "in_charts"), [("credit", 3), ("fit", 6), ("plan", 1)])
def test_a_channel_s_name_shows_as_text_with_no_dialog_error_or_request(
    kind, in_charts, browser, journeys, odd, tmp_path, request
):
    result = attribution.markov(journeys) if kind == "credit" else request.getfixturevalue(kind)
    report.write(result, path := tmp_path / "report.html", title=odd)
    page, events = browser.new_page(viewport={"width": 400, "height": 800}), []
    for event in ("dialog", "console", "pageerror", "request"):
        page.on(event, lambda seen, event=event: events.append((event, getattr(seen, "url", str(seen)))))
    page.goto(path.as_uri(), wait_until="networkidle")

    assert events == [("request", path.as_uri())]
    assert page.title() == page.inner_text("h1") == odd and odd in page.inner_text("#answer")
    assert odd in page.locator("td").all_inner_texts()
    labels = page.locator("svg text").get_by_text(odd, exact=True).all()
    assert len(labels) == in_charts and all(label.is_visible() for label in labels)
    assert page.locator("script, img, iframe, object, embed").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
