"""How `convfuzz.check` does on faulty kernels, beside `allclose` and Hypothesis."""

import json
import statistics
import time
from collections.abc import Sequence
from typing import Any

from benchmarks.running import CORES, ROOT, Row, python_of, run

WAYS = ("convfuzz", "allclose", "hypothesis")
Outcomes = dict[str, Any]  # Of one kernel, by way.


def _contend(python: str, *arguments: str) -> Any:
    environment = [f"PYTHONPATH={ROOT / 'ci'}:{ROOT / 'backends/python'}", "OMP_NUM_THREADS=1"]
    command = ["env", *environment, python, "-m", "benchmarks.contenders", *arguments]
    return json.loads(run(CORES, *command))


def _outcome(python: str, way: str, kernel: str) -> Any:
    start = time.monotonic()  # Every process shares this clock.
    outcome = _contend(python, way, kernel)
    return {**outcome, "with_imports": outcome["ended"] - start}


def _kernel_row(kernel: str, outcomes: Outcomes) -> Row:
    def seconds(way: str) -> str:
        return f"{outcomes[way]['with_imports']:.1f} s" if outcomes[way]["caught"] else "missed"

    ours, allclose = outcomes["convfuzz"], "caught" if outcomes["allclose"]["caught"] else "missed"
    trigger = f" `{', '.join(ours['trigger'])}`" if ours["trigger"] else ""
    others = f"allclose {allclose}; Hypothesis {seconds('hypothesis')}"
    return Row(f"`{kernel}`", others, seconds("convfuzz") + trigger, "its condition", ours["named"])


def _time_row(both: list[Outcomes], clock: str, since: str) -> Row:
    ours, theirs = (
        statistics.median(outcomes[way][clock] for outcomes in both)
        for way in ("convfuzz", "hypothesis")
    )
    measure = f"Median time to a shrunk failure {since}, of the {len(both)} that both catch"
    sides = f"{ours:.2f} s against Hypothesis's {theirs:.2f} s"
    return Row(measure, sides, f"{ours / theirs:.2f}", "0.33", 3 * ours <= theirs)


def functions(kernels: Sequence[str]) -> list[Row]:
    python = python_of("current")
    # As pip has done for the rivals' packages, even where Python may not write bytecode itself.
    run(CORES, python, "-m", "compileall", "-q", ROOT / "backends/python", ROOT / "ci/benchmarks")
    every = _contend(python)
    if unknown := set(kernels) - set(every):
        raise SystemExit(f"ci/bench: no kernel is called {min(unknown)}; try {', '.join(every)}")
    results = {k: {way: _outcome(python, way, k) for way in WAYS} for k in kernels or every}
    caught, allclose, hypothesis = (sum(r[way]["caught"] for r in results.values()) for way in WAYS)
    named, total = sum(r["convfuzz"]["named"] for r in results.values()), len(results)
    others = f"allclose {allclose}; Hypothesis {hypothesis}"
    rows = [
        *(_kernel_row(kernel, outcomes) for kernel, outcomes in results.items()),
        Row("Faulty kernels caught", others, f"{caught} of {total}", "all", caught == total),
        Row("Real conditions named", "", f"{named} of {total}", "90%", named >= 0.9 * total),
    ]
    if both := [
        r for r in results.values() if r["convfuzz"]["caught"] and r["hypothesis"]["caught"]
    ]:
        rows.append(_time_row(both, "with_imports", "from Python's start"))
        rows.append(_time_row(both, "cpu", "from Python's start, in CPU time"))
        rows.append(_time_row(both, "seconds", "after the test's imports"))
    return rows
