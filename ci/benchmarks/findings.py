"""How well real libraries' bugs map to findings. Each run stays in convfuzz-out/bench."""

import json
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tomllib

from benchmarks.running import BIN, CORES, KNOWN, ROOT, Row, python_of, results_in, run

RUNS = ROOT / "convfuzz-out/bench"
RESEEDED = ("xnnpack", "onednn", "ncnn:device=cpu")
# Of the catalogue's other two, ExecuTorch takes minutes for a finding and XNNPACK needs a build.
GROUPED = ("openvino", "pytorch", "onednn3", "ncnn", "opencv", "litert", "onnxruntime")


def fuzzer(*arguments: object) -> None:
    flags = ["--python", python_of("current"), "--jobs=1", "--no-config"]
    run(CORES, BIN / "convfuzz", *arguments, *flags, codes=(0, 1))


def reseed(backend: str) -> Row:
    """Accepts ten minutes, and counts what five more seeds bring, with duplicates merged."""
    folder = RUNS / "reseeding" / backend.partition(":")[0]
    shutil.rmtree(folder, ignore_errors=True)
    known = folder / "known.toml"
    fuzzer("fuzz", "--backend", backend, "--time=600", "--seed=1", "--out", folder / "first")
    run(CORES, BIN / "convfuzz", "accept", folder / "first", "--known", known, "--pin-versions")
    later = [folder / f"seed-{seed}" for seed in range(2, 7)]
    for seed, out in enumerate(later, start=2):
        fuzzer("fuzz", "--backend", backend, f"--seed={seed}", "--known", known, "--out", out)
    run(CORES, BIN / "convfuzz", "report", *later, "--out", folder / "later", codes=(0, 1))
    accepted = len(tomllib.loads(known.read_text())["issue"])
    new = sum(not finding["known"] for finding in results_in(folder / "later")["findings"])
    measure = f"New findings from five more seeds, {backend}"
    return Row(measure, f"after {accepted} accepted", str(new), "at most 1 old bug", new <= 1)


def reseeding() -> list[Row]:
    with ThreadPoolExecutor(len(RESEEDED)) as pool:
        return list(pool.map(reseed, RESEEDED))


def findings_by_bug(backend: str) -> dict[str, set[str]]:
    """Triages the witnesses of a backend's catalogued bugs together, as if none were known."""
    folder = RUNS / "grouping" / backend
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "cases").mkdir(parents=True)
    witnesses: dict[str, tuple[str, Any]] = {}
    for issue in tomllib.loads(KNOWN.read_text())["issue"]:
        for facet in [issue, *issue.get("also", [])] if issue["backend"] == backend else []:
            name = f"{len(witnesses)}.json"
            witnesses[name] = issue["id"], json.loads(facet["witness"])["found_on"]["options"]
            (folder / "cases" / name).write_text(facet["witness"])
    fuzzer(
        "conform", "--level=none", folder / "cases", "--backend", backend, "--out", folder / "run"
    )
    found = defaultdict(set)
    for row in results_in(folder / "run")["rows"]:
        bug, options = witnesses[row["name"].rpartition("/")[2]]
        # On another variant, the same case may meet another bug.
        if "finding" in row and options.startswith(row["variant"]):
            found[bug].add(row["finding"])
    return found


def grouping() -> list[Row]:
    with ThreadPoolExecutor(len(CORES)) as pool:
        bugs = [ids for found in pool.map(findings_by_bug, GROUPED) for ids in found.values()]
    findings = [id_ for ids in bugs for id_ in ids]
    mixed = len({id_ for id_ in findings if findings.count(id_) > 1})
    each = len(findings) / len(bugs)
    sides = f"{len(findings)} for {len(bugs)}"
    return [
        Row("Findings for each catalogued bug", sides, f"{each:.2f}", "1.3", each <= 1.3),
        Row("Findings that mix bugs", f"of {len(set(findings))}", str(mixed), "none", not mixed),
    ]
