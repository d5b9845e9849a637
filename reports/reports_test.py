"""Reads the reports as their consumers do: in Chromium, and with a JUnit parser."""

import json
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from junitparser import Failure, JUnitXml, Skipped
from playwright.sync_api import expect, sync_playwright

CONVFUZZ = Path(__file__).parents[1] / "build/bin/convfuzz"
FAULTY = "planted:mode=plain,faults=bias_dropped+empty_batch_crash"
MARKUP = "<img src=x onerror=alert(1)>]]>&amp;\"'|`````{{id}}<script>alert(2)<\x1b\uffff"
BIAS_CASE = {"inputs": [[1, 2, 3]], "out_channels": 2, "kernel": 1, "groups": 2, "bias": True}


def convfuzz(*arguments, code=1):
    result = subprocess.run([CONVFUZZ, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout


def results_of(run):
    return json.loads((run / "results.json").read_text())


def finding_of(run, kind):
    return next(f for f in results_of(run)["findings"] if f["kind"] == kind)


def pages_of(run):
    finding = finding_of(run, "wrong_values")["id"]
    paths = ["index.html", "backends/planted.html", f"findings/{finding}/index.html"]
    return [(run / path).as_uri() for path in paths]


def redrawn(run, folder, change):
    """The reports of a run whose results.json has been edited."""
    results = results_of(run)
    change(results)
    (folder / "results.json").write_text(json.dumps(results))
    convfuzz("report", folder)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A conformance run with one known finding, one new, and a file name full of markup."""
    folder = tmp_path_factory.mktemp("run")
    own = folder / f"{MARKUP}.json"
    own.write_text(json.dumps(BIAS_CASE))
    conform = ["conform", "--level", "quick", own, "--backend", FAULTY, "--out", folder / "out"]
    convfuzz(*conform)
    crash = finding_of(folder / "out", "crash")["id"]
    convfuzz("accept", folder / "out", "--id", crash, "--known", folder / "known.toml", code=0)
    convfuzz(*conform, "--known", folder / "known.toml")
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A page that may raise no error, open no dialog and fetch nothing but its own file."""
    page = browser.new_page()
    complaints = []
    page.on("pageerror", complaints.append)
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.is_navigation_request() or complaints.append(r.url))
    yield page
    page.close()
    assert complaints == []


CONTRASTS = """() => [...document.querySelectorAll("body, a, dt, .faint, .state, td")]
  .map((node) => {
    const light = (colour) => {
      const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    let behind = node;
    while (getComputedStyle(behind).backgroundColor.endsWith(", 0)")) behind = behind.parentElement;
    const ratio = light(getComputedStyle(node).color) /
      light(getComputedStyle(behind).backgroundColor);
    return Math.max(ratio, 1 / ratio);
  })"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 1400])
def test_pages_fit_the_window_and_are_legible(page, run, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for url in pages_of(run):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert min(page.evaluate(CONTRASTS)) >= 4.5


def test_the_heat_map_needs_no_colour_and_blames_only_triggers(page, run):
    page.goto(pages_of(run)[1])
    assert {text[0] for text in page.locator(".map .pass").all_inner_texts()} == {"✓"}
    assert {text[0] for text in page.locator(".map .fail").all_inner_texts()} == {"✕"}
    expect(page.locator("td.fail a[href='#depthwise,dtype=f32']")).to_be_visible()
    expect(page.locator("td.pass a[href='#forward,dtype=f32']")).to_be_visible()


def test_the_keyboard_leads_from_the_overview_through_a_cell_to_a_finding(page, run):
    def tab_to(selector):
        for _ in range(1000):
            page.keyboard.press("Tab")
            if page.evaluate("(s) => document.activeElement.matches(s)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"the keyboard never reaches {selector}")

    page.goto(pages_of(run)[0])
    tab_to("a[href$='#bias']")
    expect(page.locator("#traits")).to_have_value("bias")
    tab_to("#case-list summary")
    tab_to("#case-list a")
    title = "planted gives wrong values for a depthwise convolution with a bias"
    expect(page.locator("h1")).to_have_text(title)
    wrong = [v for v in finding_of(run, "wrong_values")["values"] if v["actual"] != v["expected"]]
    expect(page.locator(".picture .mark")).to_have_count(len(wrong))


def test_a_profile_shows_its_share_and_leads_to_its_cases(page, run):
    results = results_of(run)
    tally = next(p for p in results["backends"][0]["profiles"] if p["name"] == "f32/2d")
    page.goto(pages_of(run)[0])
    cell = page.locator(".profiles td.fail a[href$='#f32/2d']")
    expect(cell).to_contain_text(f"{100 * tally['executed'] // tally['rows']}% (")
    cell.click()
    expect(page.locator("#profile")).to_have_value("f32/2d")
    count = sum(case.get("profile") == "f32/2d" for case in results["cases"])
    expect(page.locator("#case-count")).to_contain_text(f"{count} of")


def test_an_unclaimed_profile_is_stated_and_has_no_link(page, run, tmp_path):
    def disown(results):
        for profile in results["backends"][0]["profiles"]:
            if profile["name"].startswith("bf16/") or profile["name"] == "f32/3d":
                profile["variants"] = []
        results["rows"] = [row for row in results["rows"] if "/f32/3d/" not in row["name"]]

    page.goto(pages_of(redrawn(run, tmp_path, disown))[1])
    expect(page.locator("dl")).to_contain_text("not claimed: f32/3d, bf16/*")
    expect(page.locator(".profiles td", has_text="not claimed")).to_have_count(1)
    expect(page.locator(".profiles a[href$='#f32/3d']")).to_have_count(0)
    assert "not claimed" in (tmp_path / "summary.md").read_text()


def test_a_hundred_thousand_rows_make_a_small_page(page, run, tmp_path):
    def multiply(results):
        variants = [f"copy={i}" for i in range(20)]
        results["backends"][0]["variants"] = variants
        results["cases"] = [{"name": f"case{i}", "case": BIAS_CASE} for i in range(5000)]
        row = results["rows"][0]
        results["rows"] = [
            {**row, "name": case["name"], "variant": variant}
            for case in results["cases"]
            for variant in variants
        ]

    page.goto(pages_of(redrawn(run, tmp_path, multiply))[1])
    assert (tmp_path / "backends/planted.html").stat().st_size < 3_000_000
    expect(page.locator("#case-list details")).to_have_count(50)
    page.fill("#name", "case499")
    expect(page.locator("#case-count")).to_contain_text("11 of 5000")


def test_markup_stays_text_in_every_format(page, run, tmp_path):
    def poison(results):
        backend = results["backends"][0]
        backend.update(version=MARKUP, declined={MARKUP: 1}, implementations={MARKUP: 1})
        results["known_issues"][0].update(reason=MARKUP, link="javascript:alert(3)")
        for finding in results["findings"]:
            finding.update(reason=MARKUP, stderr=MARKUP, implementation=MARKUP, version=MARKUP)
            finding["reproducer"]["files"] = [{"name": "repro.cc", "content": MARKUP}]
        for row in results["rows"]:
            row["reason"] = MARKUP

    folder = redrawn(run, tmp_path, poison)
    for path in folder.rglob("*.html"):
        page.goto(path.as_uri())
        assert page.locator("img, a[href^=javascript]").count() == 0
        assert "<img src=x onerror=alert(1)>" in page.inner_text("body")
    for path in [folder / "junit.xml", folder / "backends/planted.svg"]:
        assert [node for node in ET.parse(path).iter() if node.tag in ("img", "script")] == []
    for path in folder.rglob("*.md"):
        html = subprocess.check_output(["cmark-gfm", "--unsafe", "-e", "table", path], text=True)
        assert "&lt;img src=x" in html
        assert "<img" not in html
        assert "<table>" in html


def test_junit_counts_only_passes_as_passes(run):
    (suite,) = JUnitXml.fromfile(str(run / "junit.xml"))
    counts = results_of(run)["backends"][0]["counts"]
    outcomes = [type(case.result[0]) if case.result else None for case in suite]
    assert outcomes.count(None) == counts["pass"]
    # One case with the known crash also has the new bug, which shows once the crash is cured.
    assert outcomes.count(Failure) == suite.failures == counts["wrong_values"] + 1
    assert outcomes.count(Skipped) == suite.skipped == counts["rejected"] + counts["crash"] - 1
    assert any("<img src=x" in case.name for case in suite)


def test_a_search_has_the_same_reports(page, tmp_path):
    convfuzz("fuzz", "--cases", 2000, "--seed", 1, "--backend", FAULTY, "--out", tmp_path)
    page.goto(pages_of(tmp_path)[1] + "#bias,dtype=f32")
    expect(page.locator("#only")).to_have_text("bias,dtype=f32")
    expect(page.locator("#case-count")).to_contain_text("1 of 2")
    expect(page.locator(".chart")).to_have_count(3)
    assert JUnitXml.fromfile(str(tmp_path / "junit.xml")).failures == 2
    assert "2 new findings" in (tmp_path / "backends/planted.svg").read_text()
