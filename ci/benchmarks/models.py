"""`convfuzz check` on real models: what it covers, and how its cost grows."""

import os
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.running import BIN, CORES, KNOWN, ROOT, Row, pinned, python_of, results_in

_FOLDER = Path(os.environ.get("CONVFUZZ_CACHE", Path.home() / ".cache/convfuzz"), "models")
_RUNTIMES = ("onnxruntime:optimization=all", "openvino:device=CPU", "opencv")
_FORMS = ("", "-qdq", "-qoperator")


class _Run(NamedTuple):
    results: Any
    seconds: float
    mib: float  # Of all its processes together, at their peak.


def _mib_under(pid: int) -> float:
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        children = [
            int(child) for task in tasks for child in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    own = sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("Pss:"))
    return own + sum(map(_mib_under, children))


def _check(name: str, backend: str) -> _Run:
    if not (_FOLDER / "complete").exists():
        subprocess.run(
            [python_of("models"), ROOT / "ci/benchmarks/real_models.py", _FOLDER], check=True
        )
    flags = [f"--backend={backend}", f"--python={python_of('current')}", "--no-config"]
    flags.append(f"--known={KNOWN}")
    for file in _FOLDER.glob(f"{name.partition('-')[0]}.*.npy"):
        flags.append(f"--input={file.suffixes[0][1:]}={file}")
    with tempfile.TemporaryDirectory() as out:
        command = [BIN / "convfuzz", "check", _FOLDER / f"{name}.onnx", *flags, f"--out={out}"]
        start, mib = time.monotonic(), 0.0
        with subprocess.Popen(pinned(CORES, *command), stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                mib = max(mib, _mib_under(run.pid))
                time.sleep(0.1)
        return _Run(results_in(Path(out)), time.monotonic() - start, mib)


def models() -> list[Row]:
    rows = []
    for name in (model + form for model in ("resnet18", "whisper", "piper") for form in _FORMS):
        for backend in _RUNTIMES:
            results, seconds, _ = _check(name, backend)
            own = [row for row in results["rows"] if row["name"] == row["layer"]]
            (whole,), total = results["model"]["whole"], len(results["model"]["layers"])
            kernels = Counter(row["implementation"] for row in own)
            elsewhere = (Counter(whole.get("implementations", ())) - kernels).total()
            verdicts = Counter(row["verdict"] for row in own)
            checked = {row["layer"] for row in own if row["verdict"] != "unsupported"}
            is_right = all(finding["known"] for finding in results["findings"])
            rows.append(
                Row(
                    f"{name} on {backend.partition(':')[0]}",
                    f"{total} layers: {', '.join(f'{n} {v}' for v, n in verdicts.items())}",
                    f"whole {whole['verdict']}, {elsewhere} on other kernels, {seconds:.0f} s",
                    "no new finding, on the model's kernels; ResNet-18 in 30 s",
                    is_right
                    and (len(checked), elsewhere) == (total, 0)
                    and (seconds < 30 or not name.startswith("resnet18")),
                )
            )
    return rows


def model_growth() -> list[Row]:
    small, large = (_check(name, _RUNTIMES[0]) for name in ("resnet18", "resnet18-tenfold"))
    return [
        Row(
            f"{what} of `check` at ten times ResNet-18's weights",
            f"{after:.0f} and {before:.0f} {unit}",
            f"{after / before:.1f}x",
            "at most 10x",
            after <= 10 * before and not large.results["findings"],
        )
        for what, unit, before, after in (
            ("Time", "s", small.seconds, large.seconds),
            ("Memory", "MiB", small.mib, large.mib),
        )
    ]
