"""How far the search reaches: huge tensors, and the implementations of real layers."""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.running import BIN, CORES, ROOT, Row, convfuzz, pinned, results_in

_SECONDS = 600


def _peak_gib(pid: int) -> float:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM"):
            return int(line.split()[1]) / 2**20
    return 0


def huge() -> Row:
    backend = "planted:mode=plain,faults=input_index_wraps"
    flags = ["--only=size=huge", "--jobs=1", "--memory=15000", "--seed=1", "--max-findings=1"]
    with tempfile.TemporaryDirectory() as out:
        command = [BIN / "convfuzz", "fuzz", "--backend", backend, *flags, f"--time={_SECONDS}"]
        start, driver = time.monotonic(), 0.0
        with subprocess.Popen(
            pinned(CORES, *command, "--out", out), stdout=subprocess.DEVNULL
        ) as run:
            while run.poll() is None:
                driver = max(driver, _peak_gib(run.pid))
                time.sleep(0.5)
        seconds = time.monotonic() - start
        found = [finding for finding in results_in(Path(out))["findings"] if finding["triaged"]]
    worker = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    return Row(
        "A 31-bit index, found blind and located",
        "; ".join(f"{finding['where']}" for finding in found) or "not found",
        f"{seconds:.0f} s, the driver {driver:.2f} GiB, a worker {worker:.1f} GiB",
        "600 s, 1 GiB, 16 GiB in all",
        bool(found) and seconds <= _SECONDS and driver < 1 and driver + worker <= 16,
    )


def layers(backend: str) -> Row:
    real = convfuzz(CORES[:1], "repro", ROOT / "corpus/layers", "--backend", backend)
    flags = ["--backend", backend, "--seed=1", f"--time={_SECONDS}"]
    wanted, reached = (
        set(results["backends"][0]["implementations"])
        for results in (real, convfuzz(CORES[:1], "fuzz", *flags))
    )
    return Row(
        f"Implementations of the real layers that a default search reaches, {backend}",
        f"misses {sorted(wanted - reached)}" if wanted - reached else f"{len(reached)} in all",
        f"{len(wanted & reached)} of {len(wanted)}",
        "all",
        wanted <= reached,
    )
