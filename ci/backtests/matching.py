"""Decides whether a failure is a report's bug.

It must have the report's verdict, words and traits. Since another bug can have those too, its case
must also be right once the report's condition is taken out, and right on the fixed release.
"""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from backtests.reports import ROOT, Json, Report, Search, interpreter

CONVFUZZ = ROOT / "build/bin/convfuzz"
_COMPUTED = {"pass", "allowed", "fallback"}
_NOT_FAILURES = _COMPUTED | {"rejected", "unsupported"}


@dataclass(frozen=True)
class Failure:
    case: Json
    kind: str
    variant: str
    words: str  # Its variant, its implementation and its message.

    @staticmethod
    def of(case: Json, kind: str, record: Json) -> Failure:
        """`record` is a finding or a row of results.json."""
        words = (record.get(key, "") for key in ("variant", "implementation", "reason", "stderr"))
        case = {key: value for key, value in case.items() if key != "found_on"}
        return Failure(case, kind, record["variant"], "\n".join(words))


def selection(environment: str, backend: str) -> list[str]:
    python = ["--python", interpreter(environment)] if environment else []
    return ["--no-config", *python, "--backend", backend]


def on_variant(search: Search, variant: str) -> str:
    return f"{search.backend.partition(':')[0]}:{variant}"


@contextmanager
def _case_file(case: Json) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "case.json")).write_text(json.dumps(case))
        yield path


def results(search: Search, command: list[str], case: Json) -> Json:
    """Runs a convfuzz command on a case. A case that it does not take has no rows or findings."""
    with _case_file(case) as path:
        out = path.parent / "out"
        arguments = [str(CONVFUZZ), *command, str(path), "--out", str(out)]
        subprocess.run(arguments, env=search.process_environment, capture_output=True, check=False)
        written = out / "results.json"
        return {"rows": [], "findings": []} | (
            json.loads(written.read_text()) if written.exists() else {}
        )


def replay(search: Search, environment: str, backend: str, case: Json) -> list[Json]:
    command = ["repro", "--jobs", "1", *selection(environment, backend)]
    run = results(search, command, case)
    logs = {finding["id"]: finding["stderr"] for finding in run["findings"]}
    return [row | {"stderr": logs.get(row.get("finding"), "")} for row in run["rows"]]


def stated_failures(search: Search, report: Report) -> tuple[list[Failure], set[str]]:
    """Runs the report's own case on each variant. Returns its failures, and all its verdicts."""
    case = report.stated_case()
    rows = replay(search, search.environment, search.backend, case)
    failures = [Failure.of(case, row["verdict"], row) for row in rows]
    verdicts = {failure.kind for failure in failures}
    return [failure for failure in failures if failure.kind not in _NOT_FAILURES], verdicts


def _verdicts(search: Search, environment: str, variant: str, case: Json) -> set[str]:
    rows = replay(search, environment, on_variant(search, variant), case)
    # A variant's name also selects those that have further options, such as more threads.
    named = [row for row in rows if row["variant"] == variant] or rows
    return {row["verdict"] for row in named} or {"no verdict"}


def _has_traits(case: Json, condition: str) -> bool:
    with _case_file(case) as path:
        listing = subprocess.check_output([CONVFUZZ, "traits", path], text=True)
    traits = {line.split()[0] for line in listing.splitlines()}
    return all(
        term[1:] not in traits if term[0] == "!" else traits.intersection(term.split("|"))
        for term in condition.split()
    )


def resembles(report: Report, failure: Failure) -> bool:
    return (
        failure.kind in report.kinds.split()
        and all(re.search(pattern, failure.words) for pattern in report.says)
        and _has_traits(failure.case, report.traits)
    )


def is_the_bug(search: Search, report: Report, failure: Failure) -> bool:
    if not resembles(report, failure):
        return False
    if report.without:
        cured = failure.case | json.loads(report.without)
        if not _verdicts(search, search.environment, failure.variant, cured) <= _COMPUTED:
            return False
    return not report.fixed or (
        _verdicts(search, report.fixed, failure.variant, failure.case) <= _COMPUTED | {"rejected"}
    )
