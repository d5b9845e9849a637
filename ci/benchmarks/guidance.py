"""What each part of the guidance gains in catalogued bugs. See docs/search.md."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.running import CORES, KNOWN, Row, convfuzz, python_of

BACKENDS = ("xnnpack", "onednn", "ncnn:device=cpu", "onnxruntime")
GUIDES = ("tiles", "avoiding", "looking", "rare")
SECONDS, SEEDS = 12, (1, 2, 3)


def distinct_bugs(backend: str, seed: int, flags: Sequence[str]) -> int:
    """Searches with no known issues, then lets the catalogue's say which bug each failure is."""
    common = ["--backend", backend, "--python", python_of("current"), "--no-config"]
    run = convfuzz(CORES[:1], "fuzz", *common, f"--time={SECONDS}", f"--seed={seed}", *flags)
    cases = []
    for finding in run["findings"]:
        cases.append(finding["case"])
        for other in finding.get("others", []):
            found_on = {"backend": finding["backend"], "options": other["variant"]}
            cases.append({**other["case"], "found_on": found_on})
    if not cases:
        return 0
    with tempfile.TemporaryDirectory() as folder:
        for index, case in enumerate(cases):
            Path(folder, f"{index}.json").write_text(json.dumps(case))
        replay = convfuzz(
            CORES[:1], "repro", *Path(folder).iterdir(), *common[2:], "--known", KNOWN
        )
    return len({finding["id"] for finding in replay["findings"] if finding["known"]})


def guidance() -> list[Row]:
    def bugs(flags: Sequence[str]) -> list[float]:
        counts = ([distinct_bugs(one, seed, flags) for seed in SEEDS] for one in BACKENDS)
        return [statistics.mean(each) for each in counts]

    def text(counts: Sequence[float]) -> str:
        return " + ".join(f"{count:.1f}" for count in counts)

    whole, rows = bugs([]), []
    for guide in ("any", *GUIDES):
        rest = bugs(["--unguided"] if guide == "any" else ["--without", guide])
        gain = sum(whole) / sum(rest)
        sides = f"{text(whole)} and {text(rest)}"
        rows.append(Row(f"Bugs with and without {guide}", sides, f"{gain:.2f}x", "more", gain > 1))
    return rows
