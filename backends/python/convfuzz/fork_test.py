"""Framework workers are copies of one process, where that is safe."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from convfuzz.conftest import ROOT, Convfuzz
from convfuzz.script import HEAP_POISON

CASE = {"inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 2}
# Runs in every interpreter before the worker does.
SITE = """
import os, sys, threading, time
def say(word):
    with open({log!r}, "a") as log:
        log.write(f"{{word}} {{os.getpid()}}\\n")
def spy(event, arguments):
    if event == "compile" and arguments[1] == "repro.py":
        say("case")
        {on_case}
say("start")
sys.addaudithook(spy)
{on_start}
"""


def watch(convfuzz: Convfuzz, on_start: str = "", on_case: str = "") -> Path:
    (log := convfuzz.folder / "log").touch()
    site = SITE.format(log=str(log), on_start=on_start, on_case=on_case)
    (convfuzz.folder / "sitecustomize.py").write_text(site)
    return log


def processes(log: Path, word: str) -> set[int]:
    return {int(line.split()[1]) for line in log.read_text().splitlines() if word in line}


@pytest.mark.parametrize(
    ("on_start", "forks"),
    [("", True), ("threading.Thread(target=time.sleep, args=[99], daemon=True).start()", False)],
)
def test_each_death_is_told_and_costs_no_import_unless_there_are_threads(
    convfuzz: Convfuzz, on_start: str, forks: bool
) -> None:
    log = watch(convfuzz, on_start, "os.abort()")
    rows = convfuzz.rows("litert:kernels=reference", CASE, CASE)
    assert [row["reason"] for (row,) in rows] == ["died of signal 6 (Aborted)"] * 2
    assert len(processes(log, "case")) > 1
    assert processes(log, "case").isdisjoint(processes(log, "start")) == forks


def test_no_copy_outlives_a_killed_driver(convfuzz: Convfuzz) -> None:
    log = watch(convfuzz, on_case="time.sleep(600)")
    flags = ["--backend=litert", "--python", sys.executable, "--timeout=600"]
    command = [ROOT / "build/bin/convfuzz", "repro", convfuzz.save(CASE), *flags]
    with subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(log.parent)}) as driver:
        while not processes(log, "case"):
            assert driver.poll() is None
            time.sleep(0.05)
        (worker,) = map(os.pidfd_open, processes(log, "case"))
        driver.send_signal(signal.SIGKILL)
    assert select.select([worker], [], [], 60)[0]


def test_new_memory_in_a_worker_is_poison(convfuzz: Convfuzz) -> None:
    log = watch(
        convfuzz,
        "import ctypes as c; malloc = c.CDLL(None).malloc; malloc.restype = c.c_void_p",
        "say(c.string_at(malloc(4096), 4096).hex())",
    )
    assert convfuzz.verdicts("litert:kernels=reference", CASE) == [{"pass"}]
    assert processes(log, f"{HEAP_POISON ^ 0xFF:x}" * 4096) == processes(log, "case") != set()
