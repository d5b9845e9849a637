"""Default searches of the slow frameworks, against those of a release. See docs/speed.md."""

from pathlib import Path
from typing import Any

from benchmarks.running import BIN, CORES, Row, convfuzz, python_of

BACKENDS = ("executorch", "openvino")
SEEDS = (1, 2)


def _tally(runs: list[Any]) -> tuple[int, int, int]:
    """Cases that the library ran, failures that differ, and those of them that were triaged."""
    counts = [run["backends"][0]["counts"] for run in runs]
    ran = sum(sum(each.values()) - each.get("unsupported", 0) for each in counts)
    findings = [finding for run in runs for finding in run["findings"]]
    return ran, len(findings), sum(finding["triaged"] for finding in findings)


def frameworks(release: Path) -> list[Row]:
    rows = []
    for backend in BACKENDS:
        flags = ["fuzz", "--backend", backend, "--python", python_of("current"), "--no-config"]
        ours, theirs = (
            _tally([convfuzz(CORES, *flags, f"--seed={seed}", programs=where) for seed in SEEDS])
            for where in (BIN, release / "build/bin")
        )
        sides = " and ".join("{:,} ({} findings, {} triaged)".format(*s) for s in (ours, theirs))
        ratio = ours[0] / theirs[0]
        measure = f"Cases in default searches against the release, {backend}"
        rows.append(Row(measure, sides, f"{ratio:.1f}x", "5x", ratio >= 5))
    return rows
