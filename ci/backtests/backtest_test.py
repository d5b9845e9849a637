"""The backtest's reports are complete and hidden from the search, and a look-alike is no match."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from backtests import blind, matching, plain
from backtests.matching import Failure
from backtests.reports import FOLDER, ROOT, Report, Search, load

SEARCHES = {search.name: search for search in load()}
REPORTS = {report.name: report for search in SEARCHES.values() for report in search.reports}
XNNPACK = SEARCHES["xnnpack"]
# Debian 12's XNNPACK gives zeros for this.
SAME = Report(
    "same",
    link="",
    shows="",
    case="regressions/xnnpack/same_stride_exceeds_kernel.json",
    kinds="wrong_values",
    traits="padding=same|padding=same_upper !transposed",
    without='{"padding": "valid"}',
)


@pytest.fixture(scope="module")
def zeros() -> Failure:
    failures, _ = matching.stated_failures(XNNPACK, SAME)
    return failures[0]


def test_each_script_has_a_report_and_needs_no_convfuzz() -> None:
    scripts = {path for path in FOLDER.iterdir() if re.search(r"_\d+$", path.stem)}
    assert scripts == {report.script for report in REPORTS.values()}
    assert not [path for path in scripts if "convfuzz" in path.read_text()]


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_a_report_has_a_condition_or_says_why_no_case_states_it(report: Report) -> None:
    assert report.link.endswith("/" + report.name.rpartition("_")[2])
    assert bool(report.beyond) != bool(report.case and report.kinds and report.traits)
    if report.kinds == "wrong_values":  # No message tells one wrong value from another.
        assert report.fixed or report.without


def test_the_conditions_name_only_real_traits() -> None:
    listing = subprocess.check_output([matching.CONVFUZZ, "traits"], text=True)
    named = {term for each in REPORTS.values() for term in re.findall(r"[^ |!]+", each.traits)}
    assert named <= {line.split()[0] for line in listing.splitlines()}


def test_the_product_names_no_report() -> None:
    numbers = "|".join(name.rpartition("_")[2] for name in REPORTS)
    mention = re.compile(rf"corpus/backtest|(_|#|issues/|pull/)({numbers})\b")
    sources = [
        path
        for folder in ("backends", "fuzzers", "harness", "oracles")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".cc", ".h", ".py") and not path.stem.endswith("test")
    ]
    assert len(sources) > 100
    assert not [path for path in sources if mention.search(path.read_text())]


def test_a_failure_that_the_condition_explains_is_the_bug(zeros: Failure) -> None:
    assert matching.is_the_bug(XNNPACK, SAME, zeros)


@pytest.mark.parametrize(
    "other",
    [
        {"kinds": "crash"},
        {"traits": "padding_automatic !forward"},
        {"says": ["an error that it never gives"]},
        {"without": '{"bias": true}'},  # It still fails.
        {"without": '{"groups": 7}'},  # It no longer runs.
        {"fixed": "current"},  # The same library is no fix.
    ],
)
def test_a_failure_that_only_looks_like_it_is_not(zeros: Failure, other: dict) -> None:
    assert not matching.is_the_bug(XNNPACK, replace(SAME, **other), zeros)


def test_a_script_must_fail_as_reported() -> None:
    report = REPORTS["xnnpack_11158"]
    assert plain.objection(XNNPACK, report) == ""
    assert "another way" in plain.objection(XNNPACK, replace(report, shows="SIGSEGV"))


def test_a_search_finds_only_the_report_that_its_backend_has(tmp_path: Path) -> None:
    fault = Report(
        "fault",
        link="",
        shows="",
        case='{"inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 2, "gradients": ["input"]}',
        kinds="wrong_values",
        traits="gradient=input",
        without='{"gradients": null}',
    )
    absent = replace(SAME, name="absent")
    beyond = Report("beyond", link="", shows="", beyond="no case states it")
    backend = "planted:mode=plain,faults=input_gradient_flipped"
    search = Search("planted", "planted", backend, [fault, absent, beyond])
    outcomes = blind.run(search, ["--cases", "200", "--seed", "1", "--jobs", "1"], tmp_path / "out")
    assert {name: each.found for name, each in outcomes.items()} == {
        "fault": True,
        "absent": False,
        "beyond": False,
    }
    assert outcomes["absent"].text == "no finding of 200 cases is it"
