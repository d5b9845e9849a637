"""How `convfuzz.check` does on faulty kernels, beside `allclose` and Hypothesis."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from typing import Any

from benchmarks.running import CORES, ROOT, Row, run


def _seconds(value: float | None) -> str:
    return "missed" if value is None else f"{value:.1f} s"


def _row(result: Any) -> Row:
    others = f"allclose {'caught' if result['allclose'] else 'missed'}"
    others += f"; Hypothesis {_seconds(result['hypothesis'])}"
    trigger = f" `{', '.join(result['trigger'])}`" if result["trigger"] else ""
    ours = _seconds(result["convfuzz"]) + trigger
    return Row(f"`{result['kernel']}`", others, ours, "its condition", result["named"])


def functions(kernels: Sequence[str]) -> list[Row]:
    python = subprocess.check_output([ROOT / "ci/environments", "current"], text=True).strip()
    environment = [f"PYTHONPATH={ROOT / 'ci'}:{ROOT / 'backends/python'}", "OPENBLAS_NUM_THREADS=1"]
    lines = run(CORES, "env", *environment, python, "-m", "benchmarks.contenders", *kernels)
    results = [json.loads(line) for line in lines.splitlines()]
    total = len(results)
    caught, named, allclose, hypothesis = (
        sum(bool(result[key]) for result in results)
        for key in ("convfuzz", "named", "allclose", "hypothesis")
    )
    others = f"allclose {allclose}; Hypothesis {hypothesis}"
    rows = [
        *map(_row, results),
        Row("Faulty kernels caught", others, f"{caught} of {total}", "all", caught == total),
        Row("Real conditions named", "", f"{named} of {total}", "90%", named >= 0.9 * total),
    ]
    if both := [result for result in results if result["convfuzz"] and result["hypothesis"]]:
        ours, theirs = (statistics.median(r[k] for r in both) for k in ("convfuzz", "hypothesis"))
        measure = f"Median time to a shrunk failure, of the {len(both)} that both catch"
        sides = f"{ours:.2f} s against Hypothesis's {theirs:.2f} s"
        rows.append(Row(measure, sides, f"{ours / theirs:.2f}", "0.33", 3 * ours <= theirs))
    return rows
