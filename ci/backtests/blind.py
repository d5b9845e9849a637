"""Runs one blind search, and watches its findings for the reports of its release."""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from backtests import matching
from backtests.matching import CONVFUZZ, Failure
from backtests.reports import Json, Report, Search

_POLL_SECONDS = 2
_MOST_MINIMIZED = 2  # For each report.


@dataclass(frozen=True)
class Outcome:
    found: bool
    text: str  # The finding, or the cause of the miss.
    seconds: float | None = None  # Until the finding stood, or the length of a search that missed.


def _failure(finding: Json) -> Failure:
    return Failure.of(finding["case"], finding["kind"], finding)


def _title(finding: Json) -> str:
    return f"`{finding['kind']}`: {', '.join(f'`{term}`' for term in finding['trigger'])}"


def _read(out: Path) -> Json:
    path = out / "results.json"
    return dict(json.loads(path.read_text())) if path.exists() else {"findings": []}


def _watch(
    search: Search, wanted: list[Report], options: list[str], out: Path
) -> dict[str, Outcome]:
    """Fuzzes until every wanted report has a triaged finding, or the search ends."""
    selection = matching.selection(search.environment, search.backend)
    command = [str(CONVFUZZ), "fuzz", *selection, *options, "--out", str(out / "run")]
    found: dict[str, Outcome] = {}
    judged: set[str] = set()
    start = time.monotonic()
    with (
        (out / "log.txt").open("w") as log,
        subprocess.Popen(command, env=search.process_environment, stdout=log, stderr=log) as fuzz,
    ):
        try:
            running = True
            while running and len(found) < len(wanted):
                time.sleep(_POLL_SECONDS)
                running, seconds = fuzz.poll() is None, time.monotonic() - start
                for finding in _read(out / "run")["findings"]:
                    failure = _failure(finding)
                    if not finding["triaged"] or repr(failure) in judged:
                        continue
                    judged.add(repr(failure))
                    for report in wanted:
                        if report.name not in found and matching.is_the_bug(
                            search, report, failure
                        ):
                            found[report.name] = Outcome(True, _title(finding), seconds)
        finally:
            fuzz.terminate()
    if not (out / "run/results.json").exists():
        raise SystemExit(f"the search of {search.release} could not run; see {out / 'log.txt'}")
    return found


def _untriaged(findings: list[Json]) -> list[Failure]:
    failures = []
    for finding in (each for each in findings if not each["triaged"]):
        failures.append(_failure(finding))
        for other in finding["others"]:
            record = finding | {"variant": other["variant"]}
            failures.append(Failure.of(other["case"], finding["kind"], record))
    return failures


def _left_untriaged(search: Search, report: Report, findings: list[Json]) -> Json | None:
    """Returns the report's finding, if a failure that the search had no time for shrinks to it."""
    alike = [failure for failure in _untriaged(findings) if matching.resembles(report, failure)]
    for failure in alike[:_MOST_MINIMIZED]:
        backend = matching.on_variant(search, failure.variant)
        command = ["minimize", *matching.selection(search.environment, backend)]
        for finding in matching.results(search, command, failure.case)["findings"]:
            if finding["triaged"] and matching.is_the_bug(search, report, _failure(finding)):
                return dict(finding)
    return None


def run(search: Search, options: list[str], out: Path) -> dict[str, Outcome]:
    """Returns each report's outcome. convfuzz gets only the backend's name and `options`."""
    outcomes = {each.name: Outcome(False, each.beyond) for each in search.reports if each.beyond}
    wanted = [report for report in search.reports if not report.beyond]
    if not wanted:
        return outcomes
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    outcomes |= _watch(search, wanted, options, out)
    results = _read(out / "run")
    seconds = results["sittings"][0]["seconds"]
    cases = sum(results["backends"][0]["counts"].values())
    for report in wanted:
        if report.name in outcomes:
            continue
        if finding := _left_untriaged(search, report, results["findings"]):
            outcomes[report.name] = Outcome(True, f"{_title(finding)}, after `minimize`", seconds)
        else:
            outcomes[report.name] = Outcome(False, f"no finding of {cases:,} cases is it", seconds)
    return outcomes
