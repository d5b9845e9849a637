"""Tests one faulty kernel in one way, and prints the outcome as JSON.

It needs the `current` environment: `python -m benchmarks.contenders WAY KERNEL`. With no arguments
it lists the kernels. Each way imports only what a test of its own would.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.faulty_kernels import FAULTS, Fault


def with_convfuzz(fault: Fault) -> dict[str, Any]:
    from convfuzz import check

    start = time.perf_counter()
    with contextlib.suppress(AssertionError):
        check(fault.kernel, rank=2, out="run")
    seconds = time.perf_counter() - start
    findings = json.loads(Path("run/results.json").read_text())["findings"]
    trigger = findings[0]["trigger"] if findings else []
    named = bool(findings) and fault.is_named_by(trigger, findings[0]["instead"])
    return {"caught": bool(findings), "seconds": seconds, "trigger": trigger, "named": named}


def with_rival(way: str, fault: Fault) -> dict[str, Any]:
    from benchmarks import rivals

    catches = {"allclose": rivals.caught_by_allclose, "hypothesis": rivals.caught_by_hypothesis}
    start = time.perf_counter()
    caught = catches[way](fault.kernel)
    return {"caught": caught, "seconds": time.perf_counter() - start}


def main() -> None:
    if not sys.argv[1:]:
        print(json.dumps(list(FAULTS)))
        return
    way, name = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # Where nothing is kept to be replayed.
        outcome = (
            with_convfuzz(FAULTS[name]) if way == "convfuzz" else with_rival(way, FAULTS[name])
        )
    cpu = sum(os.times()[:4])  # With that of the command and its workers.
    print(json.dumps({**outcome, "ended": time.monotonic(), "cpu": cpu}))


if __name__ == "__main__":
    main()
