"""The SDK from outside: the backend in docs/frameworks.md, and ways to get it wrong."""

from __future__ import annotations

import json
import re
import shlex
import sys
import venv
from typing import Any

import pytest

from convfuzz.conftest import ROOT, Convfuzz
from convfuzz.worker import FRAMEWORKS

EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/frameworks.md").read_text(), re.S)[0]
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


def test_a_limit_gives_its_reason(convfuzz: Convfuzz) -> None:
    row = row_of(convfuzz, EXAMPLE, {**POINTWISE, "kernel": 2})
    assert (row["verdict"], row["reason"]) == ("unsupported", "it is a matrix product")


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_missing_framework_says_what_to_install(convfuzz: Convfuzz, name: str) -> None:
    venv.create(bare := convfuzz.folder / "bare")
    case = convfuzz.save(POINTWISE)
    done = convfuzz.call("repro", case, "--backend", name, "--python", bare / "bin/python")
    assert done.returncode == 3
    assert f"{bare}/bin/python -m pip install {FRAMEWORKS[name][1]}" in done.stderr
