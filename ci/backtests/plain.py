"""Runs a report's script, which shows the bug without convfuzz."""

from __future__ import annotations

import re
import signal
import subprocess
import tempfile

from backtests.reports import Report, Search, interpreter

_SECONDS = 300


def _run(search: Search, report: Report, environment: str) -> tuple[int, str]:
    """Returns the exit status, and the output with the name of a fatal signal after it."""
    with tempfile.TemporaryDirectory() as folder:
        if report.script.suffix == ".cc":
            command = [f"{folder}/program"]
            compiler = ["c++", "-std=c++17", str(report.script), search.link_with]
            subprocess.run([*compiler, "-o", *command], check=True)
        else:
            command = [interpreter(environment), "-B", str(report.script)]
        done = subprocess.run(
            command,
            cwd=folder,
            env={**search.process_environment, "MALLOC_PERTURB_": "85"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    death = signal.Signals(-done.returncode).name if done.returncode < 0 else ""
    return done.returncode, done.stdout + death


def objection(search: Search, report: Report) -> str:
    """Returns nothing if the script fails as reported, and passes on the fixed release."""
    status, output = _run(search, report, search.environment)
    if status == 0:
        return f"its script passes on {search.release}"
    if not re.search(report.shows, output):
        return f"its script fails in another way: {output[-300:]}"
    if report.fixed:
        status, output = _run(search, report, report.fixed)
        if status != 0:
            return f"its script also fails in `{report.fixed}`: {output[-300:]}"
    return ""
