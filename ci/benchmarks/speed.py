"""Speed, memory and guidance, each as a ratio within one run. See docs/speed.md."""

import json
import os
import random
import re
import resource
import shlex
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.running import BIN, CORES, KNOWN, Row, cases_of, convfuzz, pinned, results_in, run


def small_shapes(count: int) -> list[str]:
    draw = random.Random(1)
    shapes: dict[str, None] = {}
    while len(shapes) < count:
        groups = draw.choice([1, 1, 1, 2, 4])
        inputs, outputs = (groups * draw.randint(1, 16) for _ in range(2))
        shape = f"g{groups}mb{draw.randint(1, 2)}ic{inputs}oc{outputs}"
        for axis in "hw":
            kernel, stride = draw.randint(1, 5), draw.randint(1, 2)
            pad, size = draw.randint(0, kernel // 2), draw.randint(kernel, 12)
            output = (size + 2 * pad - kernel) // stride + 1
            shape += f"i{axis}{size}o{axis}{output}k{axis}{kernel}s{axis}{stride}p{axis}{pad}"
        shapes[shape] = None
    return list(shapes)


def against_benchdnn(benchdnn: Path, backend: str) -> list[Row]:
    return [_race(benchdnn, backend, count) for count in (500, 8000)]


def _race(benchdnn: Path, backend: str, count: int) -> Row:
    """Each side's best of three, taken in turns."""
    settings = ["env", "OMP_NUM_THREADS=1", "ONEDNN_PRIMITIVE_CACHE_CAPACITY=0"]
    variant = f"{backend}:isa=native,format=any,residual=sum,threads=1"
    ours = theirs = 0.0
    with tempfile.TemporaryDirectory() as work:
        shapes, cases = Path(work, "shapes"), Path(work, "cases")
        shapes.write_text("--dir=FWD_I\n" + "\n".join(small_shapes(count)) + "\n")
        run(CORES, BIN / "convfuzz", "import", shapes, "--out", cases)
        for _ in range(3):
            start = time.monotonic()
            log = run(CORES[:1], *settings, benchdnn, "--mode=C", "--conv", f"--batch={shapes}")
            middle = time.monotonic()
            results = convfuzz(CORES[:1], "conform", "--level=none", cases, "--backend", variant)
            ours = max(ours, results["backends"][0]["executed"] / (time.monotonic() - middle))
            theirs = max(theirs, int(re.findall(r"tests:(\d+)", log)[-1]) / (middle - start))
    return Row(
        f"Checked cases/s against benchdnn, {count:,} shapes on oneDNN "
        + results["backends"][0]["version"],
        f"{ours:,.0f} and {theirs:,.0f}",
        f"{ours / theirs:.2f}x",
        "2x",
        ours >= 2 * theirs,
    )


def own_share() -> Row:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.NamedTemporaryFile() as counter:
        counter.truncate(8)
        # The shell that starts a worker must not stand between it and the driver's accounts.
        worker = shlex.join(["exec", str(BIN / "convfuzz-bench"), "timed-onednn", counter.name])
        before = cpu_seconds()
        convfuzz(CORES[:1], "fuzz", "--worker", worker, "--known", KNOWN, "--no-triage", "--seed=1")
        total = cpu_seconds() - before
        own = total - int.from_bytes(counter.read(), "little") * 1e-9
    return Row(
        "convfuzz's own share of CPU time, oneDNN",
        f"{own:.1f} s of {total:.1f} s",
        f"{own / total:.0%}",
        "under 20%",
        own < 0.2 * total,
    )


def transport() -> Row:
    worker = BIN / "convfuzz-worker-xnnpack"
    rates = json.loads(run(CORES[:1], BIN / "convfuzz-bench", "transport", worker))
    ratio = rates["worker"] / rates["in_process"]
    return Row(
        "Cases/s through a worker against in process, XNNPACK",
        f"{rates['worker']:,.0f} and {rates['in_process']:,.0f}",
        f"{ratio:.2f}x",
        "0.6x",
        ratio >= 0.6,
    )


def restarts() -> Row:
    def lost(core: int, flags: list[str]) -> float:
        results = convfuzz([core], "fuzz", "--backend=xnnpack", "--time=120", "--seed=1", *flags)
        return float(results["backends"][0]["restart_seconds"] / results["sittings"][0]["seconds"])

    steered, unsteered = ThreadPoolExecutor().map(lost, CORES, [[], ["--unguided"]])
    return Row(
        "Time lost to restarts in two minutes, XNNPACK",
        f"{unsteered:.1%} without steering",
        f"{steered:.1%}",
        "under 10%",
        steered < 0.1,
    )


def references() -> Row:
    seconds = json.loads(run(CORES[:1], BIN / "convfuzz-bench", "references"))
    ratio = seconds["plain"] / seconds["fast"]
    return Row(
        "Fast against plain reference, ResNet-50",
        f"{seconds['fast']:.2f} s and {seconds['plain']:.2f} s",
        f"{ratio:.1f}x",
        "30x",
        ratio >= 30,
    )


def two_cores() -> Row:
    flags = ["--backend=xnnpack", "--known", str(KNOWN), "--no-triage", "--time=20", "--seed=1"]
    one, two = (cases_of(convfuzz(cores, "fuzz", *flags)) / 20 for cores in (CORES[:1], CORES))
    return Row(
        "Cases/s on two cores against one, XNNPACK",
        f"{two:,.0f} and {one:,.0f}",
        f"{two / one:.2f}x",
        "1.7x",
        two >= 1.7 * one,
    )


def rare_faults() -> Row:
    worker = BIN / "convfuzz-worker-planted"
    cases = json.loads(run(CORES[:1], BIN / "convfuzz-bench", "guidance", worker))
    guided, blind = statistics.median(cases["guided"]), statistics.median(cases["blind"])
    return Row(
        "Cases until the rare planted faults are found, guided and not",
        f"{guided:,.0f} and {blind:,.0f}",
        f"{blind / guided:.1f}x fewer",
        "5x fewer",
        blind >= 5 * guided,
    )


def memory() -> Row:
    resident = []
    with tempfile.TemporaryDirectory() as out:
        flags = ["--backend=xnnpack", "--known", KNOWN, "--seed=1", "--cases=10500000"]
        command = pinned(CORES, BIN / "convfuzz", "fuzz", *flags, "--out", out)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver:
            for cases in (1_000_000, 10_000_000):
                while not os.path.exists(f"{out}/results.json") or (
                    cases_of(results_in(Path(out))) < cases
                ):
                    if driver.poll() is not None:
                        raise SystemExit(f"ci/bench: the run ended before {cases} cases")
                    time.sleep(2)
                pages = int(Path(f"/proc/{driver.pid}/statm").read_text().split()[1])
                resident.append(pages * resource.getpagesize() / 1e6)
            driver.terminate()
    early, late = resident
    return Row(
        "The driver's memory after 10 million cases against 1 million",
        f"{late:.0f} MB and {early:.0f} MB",
        f"{late / early:.2f}x",
        "1.1x, and under 300 MB",
        late <= 1.1 * early and late < 300,
    )
