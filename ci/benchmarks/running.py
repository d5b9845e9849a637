"""What the measures share: where the programs are, how to run them, and a row of the table."""

import functools
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
KNOWN = ROOT / "corpus/known-issues.toml"
CORES = sorted(os.sched_getaffinity(0))[:2]


class Row(NamedTuple):
    measure: str
    sides: str
    result: str
    target: str
    met: bool


def pinned(cores: Sequence[int], *command: object) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]


def run(cores: Sequence[int], *command: object, codes: Sequence[int] = (0,)) -> str:
    done = subprocess.run(pinned(cores, *command), stdout=subprocess.PIPE, text=True)
    if done.returncode not in codes:
        raise SystemExit(f"ci/bench: {shlex.join(done.args)} exited with {done.returncode}")
    return done.stdout


@functools.cache
def python_of(environment: str) -> str:
    return subprocess.check_output([ROOT / "ci/environments", environment], text=True).strip()


def results_in(folder: Path) -> Any:
    return json.loads((folder / "results.json").read_text())


def cases_of(results: Any) -> int:
    return sum(sum(backend["counts"].values()) for backend in results["backends"])


def convfuzz(cores: Sequence[int], *arguments: object, programs: Path = BIN) -> Any:
    with tempfile.TemporaryDirectory() as out:
        run(cores, programs / "convfuzz", *arguments, "--out", out, codes=(0, 1))
        return results_in(Path(out))
