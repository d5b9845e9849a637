"""The SDK from outside: the example backend, and ways to get it wrong."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import venv
from typing import Any

import pytest

from convfuzz.conftest import ROOT, Convfuzz
from convfuzz.worker import FRAMEWORKS

EXAMPLE = (ROOT / "examples/python/matmul.py").read_text()
POINTWISE = {"inputs": [[2, 3, 4], [1, 3, 2]], "out_channels": 5, "kernel": 1}
PRODUCT = 'return [np.einsum("oc,nc...->no...", self.weight, self.inputs[index].values)]'


def worker(convfuzz: Convfuzz, source: str) -> str:
    (path := convfuzz.folder / "worker.py").write_text(source)
    return shlex.join([sys.executable, str(path)])


def row_of(convfuzz: Convfuzz, source: str, case: dict[str, Any]) -> Any:
    out = convfuzz.folder / "out"
    convfuzz.call("repro", convfuzz.save(case), "--worker", worker(convfuzz, source), "--out", out)
    (row,) = json.loads((out / "results.json").read_text())["rows"]
    return row


@pytest.mark.parametrize("inputs", [[[2, 3, 4], [1, 3, 2]], [[0, 3, 4, 5]], [[1, 40, 2, 3, 4]]])
@pytest.mark.parametrize("mode", ["exact", "real"])
def test_the_documented_backend_passes(convfuzz: Convfuzz, inputs: object, mode: str) -> None:
    case = {**POINTWISE, "inputs": inputs, "data": {"mode": mode}}
    assert row_of(convfuzz, EXAMPLE, case)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (f'import os; print("CVFZ"); os.write(1, b"CVFZ"); {PRODUCT}', "pass"),
        (PRODUCT.replace("self.weight", "-self.weight"), "wrong_values"),
        ("return [self.inputs[index].values]", "wrong_shape"),
        ('from convfuzz.backend import Refusal; raise Refusal("failed", "no")', "refused"),
        ("import os; os.abort()", "crash"),
        ("raise KeyError(index)", "harness_error"),
        ("return [np.zeros(1, np.float64)]", "harness_error"),
    ],
)
def test_what_an_operator_does_decides_the_verdict(
    convfuzz: Convfuzz, body: str, verdict: str
) -> None:
    assert PRODUCT in EXAMPLE
    assert row_of(convfuzz, EXAMPLE.replace(PRODUCT, body), POINTWISE)["verdict"] == verdict


def test_triage_ends_when_each_failure_leads_to_another(convfuzz: Convfuzz) -> None:
    # Every 24th run fails, each in a new way. Triage tries a failure 24 times, so it meets another.
    body = f"""from convfuzz.backend import Refusal
        with open({str(convfuzz.folder / "runs")!r}, "ab", buffering=0) as runs:
            count = runs.tell()
            runs.write(b".")
        if count % 24 == 0:
            raise Refusal("failed", "x" * (count // 24 + 1))
        {PRODUCT}"""
    command = worker(convfuzz, EXAMPLE.replace(PRODUCT, body))
    flags = ["--cases=1", "--time=120", "--seed=1", "--jobs=1"]
    results = convfuzz.results("fuzz", "--worker", command, *flags)
    assert 1 < len(results["findings"]) <= 3  # The first, and those that its own triage met.


def test_a_narrow_backend_is_not_starved(convfuzz: Convfuzz) -> None:
    command = worker(convfuzz, EXAMPLE)
    results = convfuzz.results("fuzz", "--worker", command, "--cases=200", "--seed=1", "--jobs=1")
    assert results["backends"][0]["executed"] > 150
    assert results["findings"] == []


@pytest.mark.parametrize(
    ("old", "new", "code", "complaint"),
    [
        ("", "", 0, "no fault"),
        ('"bias", ', "", 1, "the bias was dropped"),
        (PRODUCT, "raise KeyError(index)", 3, "KeyError"),
        ("np.__version__", '""', 3, "gives no version"),
        ("limits.enforce(LIMITS, problem)", "import time; time.sleep(60)", 1, "hang"),
    ],
)
def test_the_check_names_what_an_adapter_gets_wrong(
    convfuzz: Convfuzz, old: str, new: str, code: int, complaint: str
) -> None:
    command = worker(convfuzz, EXAMPLE.replace(old, new))
    done = convfuzz.call("backends", "--check", "--timeout=2", "--worker", command)
    assert (done.returncode, complaint in done.stdout) == (code, True), done.stdout + done.stderr


def test_bisecting_finds_the_commit_that_broke_a_backend(convfuzz: Convfuzz) -> None:
    def git(*arguments: object) -> str:
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(
            ["git", *identity, *map(str, arguments)],
            cwd=convfuzz.folder,
            env={**os.environ, "PYTHONPATH": str(ROOT / "backends/python")},
            text=True,
        )

    broken = EXAMPLE.replace('", self.weight', '", -self.weight')
    history = {"first": EXAMPLE, "dies": "die", "good": EXAMPLE, "culprit": broken, "last": broken}
    git("init")
    for message, source in history.items():
        command = worker(convfuzz, source)
        git("add", "worker.py")
        git("commit", "--allow-empty", "-m", message)
    case = convfuzz.save(POINTWISE)
    finding = convfuzz.results("minimize", case, "--worker", command)["findings"][0]["id"]
    git("bisect", "start", "HEAD", "HEAD~4")
    folder = convfuzz.out / "findings" / finding
    git("bisect", "run", ROOT / "ci/bisect", "true", folder, "--worker", command)
    assert git("log", "-1", "--format=%s", "bisect/bad").strip() == "culprit"


def test_a_pull_request_fails_only_for_what_it_broke(convfuzz: Convfuzz) -> None:
    def compare(base: str, head: str) -> subprocess.CompletedProcess[str]:
        for name, source in (("base.py", base), ("head.py", head)):
            (convfuzz.folder / name).write_text(source)
        workers = [f"--worker={sys.executable} {name}.py" for name in ("base", "head")]
        return subprocess.run(
            [ROOT / "ci/base-against-head", *workers, convfuzz.save(POINTWISE)],
            cwd=convfuzz.folder,
            env={**os.environ, "PYTHONPATH": str(ROOT / "backends/python")},
            capture_output=True,
            text=True,
        )

    broken = EXAMPLE.replace('", self.weight', '", -self.weight')
    assert compare(broken, broken).returncode == 0
    done = compare(EXAMPLE, broken)
    assert (done.returncode, "Newly failing" in done.stdout) == (1, True)


def test_a_limit_gives_its_reason(convfuzz: Convfuzz) -> None:
    row = row_of(convfuzz, EXAMPLE, {**POINTWISE, "kernel": 2})
    assert (row["verdict"], row["reason"]) == ("unsupported", "it is a matrix product")


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_missing_framework_says_what_to_install(convfuzz: Convfuzz, name: str) -> None:
    venv.create(bare := convfuzz.folder / "bare")
    case = convfuzz.save(POINTWISE)
    done = convfuzz.call("repro", case, "--backend", name, "--python", bare / "bin/python")
    assert done.returncode == 3
    assert f"{bare}/bin/python -m pip install {FRAMEWORKS[name]['packages']}" in done.stderr
