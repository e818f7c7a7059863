"""The page in a real browser."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import require
from tests.report.pages import noise, report

FLAGS = [
    "--disable-gpu",
    "--enable-unsafe-swiftshader",  # WebGL in software, for the 3D plot.
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TRACES = "(name) => document.getElementById('series').data.filter((trace) => trace.name === name)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of some points. No page may raise an error or ask for anything but itself."""
    page, problems = browser.new_page(offline=True, timezone_id="Asia/Tokyo"), []
    page.set_default_timeout(120_000)
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def show(points, *args):
        page.goto(report(tmp_path, points, *args).as_uri())
        return page

    yield show
    page.close()
    assert not problems


def scroll_to_model(page):
    page.locator("#map-card").scroll_into_view_if_needed()
    expect(page.locator("#planes .hm image").last).to_be_visible()


def test_every_part_is_drawn_and_responds(show):
    features = ("cpu", "memory", "disk", "load")
    calm, spiked = (
        noise(3000, features, host="calm"),
        noise(3000, features, [(1500, "load", 900)], host="bad"),
    )
    page = show(pl.concat([calm, spiked]), "--key", "host")
    expect(page.locator("#keys b")).to_have_text(["bad", "calm"])
    expect(page.locator("#series .annotation")).to_have_text(
        ["load", "cpu", "memory", "Score", "- - threshold 4"]
    )
    marker = page.evaluate(TRACES, "anomaly")[0]
    assert ("2026-03-02T01:00:00.000", 900) in zip(marker["x"], marker["y"], strict=True)
    assert len(page.evaluate(TRACES, "expected")) == 3

    incident = page.locator("#incidents tbody tr").first
    expect(incident).to_contain_text("2026-03-02 01:00:00")
    expect(incident).to_contain_text("load was 900, expected")
    incident.click()
    assert 100 <= len(page.evaluate(TRACES, "observed")[0]["x"]) < 300
    page.click("#reset")
    assert len(page.evaluate(TRACES, "observed")[0]["x"]) > 1000
    page.evaluate("Plotly.relayout('series', {'xaxis.range': ['2026-03-02 00:00', '2026-03-02 00:10']}); 0")
    page.wait_for_function("document.getElementById('series').data[0].x[1] === '2026-03-02T00:00:00.000'")
    page.click("#features button:text('disk')")
    assert len(page.evaluate(TRACES, "observed")) == 4

    scroll_to_model(page)
    expect(page.locator("#clusters-2d .xtitle")).to_contain_text("PC1")
    expect(page.locator("#clusters-3d canvas").first).to_be_attached()
    expect(page.locator("#u-matrix .heatmap-label")).not_to_have_count(0)
    expect(page.locator("#planes figcaption")).to_have_text(["load", "cpu", "memory", "disk"])
    page.click("#keys button:has-text('calm')")
    expect(page.locator("#incidents-card .key-name")).to_have_text("calm")
    assert 900 not in page.evaluate(TRACES, "observed")[0]["y"]


def test_names_stay_text(show):
    key = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>\x1b[2J"
    features = ("<script>", "<a href='#x'>a</a><br>&amp; %{x} $y$")
    points = noise(400, features, [(300, features[1], 900)], host=key)
    page = show(pl.concat([points, noise(400, features, host="<!--")]), "--key", "host")
    expect(page.locator("#keys b")).to_have_text([key.replace("\x1b", r"\x1b"), "<!--"])
    expect(page.locator("#incidents b").first).to_have_text(features[1])
    expect(page.locator("#series .annotation").first).to_have_text(features[1])
    scroll_to_model(page)
    assert set(page.locator("#clusters-2d .xtitle, #clusters-2d .ytitle").all_text_contents()) == set(
        features
    )
    page.evaluate("Plotly.Fx.hover('clusters-2d', [{curveNumber: 2, pointNumber: 0}])")
    expect(page.locator("#clusters-2d .hovertext")).to_contain_text(features[1])
    assert page.locator("main a, img").count() == 0
    assert page.evaluate("window.ran") is None


def test_one_feature_with_no_time(show):
    page = show(noise(400, ("value",), [(300, "value", 900)]).drop("time"))
    expect(page.locator("#series .xtitle")).to_have_text("offset in the input")
    expect(page.locator("#incidents tbody tr").first).to_contain_text("offset 300")
    expect(page.locator("#index")).to_be_hidden()
    scroll_to_model(page)
    expect(page.locator("#clusters-2d .xtitle")).to_have_text("value")


def test_too_few_points_to_score(show):
    expect(show(noise(2)).locator("#notes")).to_contain_text("No point has a score")
