"""The page in a real browser."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from streamer import wording
from tests.conftest import require, wait_until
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
    pages, problems = [], []

    def show(points, *args, **device):
        pages.append(page := browser.new_page(offline=True, timezone_id="Asia/Tokyo", **device))
        page.set_default_timeout(120_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.goto(report(tmp_path, points, *args).as_uri())
        return page

    yield show
    for page in pages:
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
    drawn = len(page.evaluate(TRACES, "observed"))
    page.click("#features button[aria-pressed=false]")
    assert len(page.evaluate(TRACES, "observed")) == len(page.evaluate(TRACES, "band")) == drawn + 1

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
    page = show(pl.concat([points, noise(400, features, host="<!--")]), "--key", "host", "--format", "csv")
    expect(page.locator("#keys b")).to_have_text([key.replace("\x1b", r"\x1b"), "<!--"])
    expect(page.locator("#incidents b").first).to_have_text(features[1])
    expect(page.locator("#series .annotation").first).to_have_text(features[1])
    scroll_to_model(page)
    assert set(page.locator("#clusters-2d .xtitle, #clusters-2d .ytitle").all_text_contents()) == set(
        features
    )
    page.evaluate("Plotly.Fx.hover('clusters-2d', [{curveNumber: 1, pointNumber: 0}])")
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
    page = show(noise(2))
    expect(page.locator("#notices")).to_contain_text("Nothing was scored")
    expect(page.locator("#incidents-note")).to_have_text("Not known: nothing was scored.")


def two_incidents():
    features = tuple(f"f{n}" for n in range(6))
    spiked = noise(1500, features, [(600, "f1", 9000), (1200, "f5", 5000)], host="a&b #1")
    return pl.concat([noise(1500, features, [(700, "f0", 10**6)], host="worst"), spiked])


def test_the_keyboard_reaches_everything_and_keeps_its_place(show):
    page = show(two_incidents(), "--key", "host")
    controls = page.locator("button, summary, tr[tabindex]").filter(visible=True)
    page.evaluate(
        """() => addEventListener("keydown", (event) => window.cancelled ||= event.defaultPrevented)"""
    )
    for number in range(controls.count()):
        page.keyboard.press("Tab")
        # A browser also stops at a box that scrolls.
        while page.evaluate("document.activeElement.matches('div, nav')"):
            page.keyboard.press("Tab")
        expect(controls.nth(number)).to_be_focused()
        page.keyboard.press("Control+c")
    assert number > 9
    assert page.evaluate("window.cancelled") is False

    for control in ("#incidents tbody tr", "#reset", "#features button", "#keys button:last-child"):
        before = page.evaluate("JSON.stringify(document.getElementById('series').data)")
        page.locator(control).first.press("Enter")
        assert page.evaluate("JSON.stringify(document.getElementById('series').data)") != before
        expect(page.locator(control).first).to_be_focused()


def test_an_incident_shows_what_it_blames_and_its_address_leads_back_to_it(show):
    page = show(two_incidents(), "--key", "host")
    page.click("#keys button:has-text('a&b')")
    row = page.locator("#incidents tbody tr", has_text="f5 was 5,000")
    row.click()
    blamed = set(row.locator("b").all_text_contents())

    def view():
        return page.evaluate("document.getElementById('series').layout.xaxis.range")

    zoomed, address = view(), page.url
    page.go_back()
    assert view() != zoomed
    page.goto("about:blank")
    page.goto(address)
    assert view() == zoomed
    expect(page.locator("#incidents-card .key-name")).to_have_text("a&b #1")
    expect(row).to_have_attribute("aria-current", "true")
    assert set(page.locator("#features [aria-pressed=true]").all_text_contents()) == blamed
    axis = next(each["yaxis"] for each in page.evaluate(TRACES, "observed") if 5000 in each["y"])
    (line,) = (each for each in page.evaluate(TRACES, "expected") if each["yaxis"] == axis)
    expected = line["y"][line["x"].index("2026-03-01T20:00:00.000")]
    expect(row).to_contain_text(f"expected {wording.number(expected)}")
    expect(page.locator("#not-here")).to_be_hidden()
    page.goto(f"{address}0")
    expect(page.locator("#not-here")).to_be_visible()


def test_it_tells_of_skipped_records_rates_and_gaps(show, tmp_path):
    (config := tmp_path / "streamer.toml").write_text("[features.sent]\ncounter = true")
    points = noise(900, ("sent",)).with_columns(pl.col("sent").cum_sum()).with_row_index()
    points = points.filter(~pl.col("index").is_between(400, 499)).drop("index")
    page = show(points.write_ndjson() + "{broken\n", "--config", config)
    expect(page.locator("#notices")).to_contain_text("Skipped 1 record")
    expect(page.locator("#series .annotation").first).to_have_text("sent rate per second")
    (line,) = page.evaluate(TRACES, "observed")
    gap = line["x"].index(None)
    assert (line["x"][gap - 1][11:16], line["x"][gap + 1][11:16]) == ("06:39", "08:20")


def test_the_model_marks_and_explains_anomalies(show):
    page = show(noise(600, spikes=[(590, "cpu", 900)]))
    scroll_to_model(page)
    *_, centres, anomalies = page.evaluate("document.getElementById('clusters-2d').data")
    assert all(
        "open" in symbol
        for x, symbol in zip(centres["x"], centres["marker"]["symbol"], strict=True)
        if x > 99
    )
    page.evaluate(
        "(n) => Plotly.Fx.hover('clusters-2d', [{curveNumber: 2, pointNumber: n}])", anomalies["x"].index(900)
    )
    expect(page.locator("#clusters-2d .hovertext")).to_contain_text("cpu was 900")
    expect(page.locator("#u-matrix .scatterlayer .point").first).to_be_visible()


def test_on_a_phone_plots_scroll_and_long_names_differ(show):
    features = tuple(f"kubernetes.pod.container.network.interface.received.bytes.eth{n}" for n in range(3))
    page = show(noise(400, features), viewport={"width": 380, "height": 700}, has_touch=True, is_mobile=True)
    titles = page.locator("#series .annotation")
    expect(titles).to_contain_text(["eth0", "eth1", "eth2"])
    assert all(0 <= (box := each.bounding_box())["x"] <= 380 - box["width"] for each in titles.all())
    scroll_to_model(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    touch = page.context.new_cdp_session(page)
    for plot in ("#series", "#clusters-2d", "#clusters-3d", "#u-matrix"):
        page.evaluate("(plot) => document.querySelector(plot).scrollIntoView({block: 'center'})", plot)
        box, before = page.locator(plot).bounding_box(), page.evaluate("scrollY")
        x, y = 190, box["y"] + box["height"] / 2
        for kind, points in (
            ("touchStart", [y]),
            *(("touchMove", [y + 20 * n]) for n in range(1, 6)),
            ("touchEnd", []),
        ):
            touch.send(
                "Input.dispatchTouchEvent",
                {"type": kind, "touchPoints": [{"x": x, "y": at} for at in points]},
            )
        wait_until(lambda before=before: page.evaluate("scrollY") < before - 30, 30)
