"""`ScriptBackend` from outside: whose fault an error is, and what its exported script says."""

from __future__ import annotations

import json
import shlex
import sys
from typing import Any

import pytest

from convfuzz.conftest import Convfuzz

# A 1-D convolution of one channel, on OpenCV's matrix product. Each test adds a line to `run`.
WORKER = '''
from convfuzz.backend import Description
from convfuzz.script import Script, ScriptBackend
from convfuzz.serve import serve

SOURCE = """import cv2
import numpy as np

# Tensors

kernel = {kernel}

def load():
    return []

def run(seen, x):
    seen.append(x.shape)
    LINE
    return [cv2.gemm(weight[0], x[0], 1, None, 0)[None]]
"""

class Product(ScriptBackend):
    def describe(self, options):
        return Description("product", "1")

    def script(self, problem, variant):
        inputs = [[tensor.values] for tensor in problem.inputs]
        source = SOURCE.format(kernel=problem.case["kernel"])
        return Script(source, ["load"], inputs, {"weight": problem.weight.values})

serve(Product())
'''
CASE = {"inputs": [[1, 1, 3], [1, 1, 2]], "out_channels": 1, "kernel": 1}


def row_of(convfuzz: Convfuzz, line: str, case: dict[str, Any] = CASE) -> Any:
    (path := convfuzz.folder / "worker.py").write_text(WORKER.replace("LINE", line))
    worker = shlex.join([sys.executable, str(path)])
    convfuzz.out = convfuzz.folder / "out"
    convfuzz.call("repro", convfuzz.save(case), "--worker", worker, "--out", convfuzz.out)
    (row,) = json.loads((convfuzz.out / "results.json").read_text())["rows"]
    return row


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("pass", "pass"),
        ("raise NotImplementedError", "unsupported"),
        ("cv2.gemm(x[0], x[0], 1, None, 0)", "refused"),
        ("assert x.ndim == 7, 'the library returned -1'", "refused"),
        ("undefined", "harness_error"),
        ("x = (", "harness_error"),
        ("x.no_attribute", "harness_error"),
        ("seen[5]", "harness_error"),
        ("1 / (len(seen) - 1)", "harness_error"),
        ("int('one')", "harness_error"),
        ("load(x)", "harness_error"),
        ("cv2.gemm(x.reshape(7, 7), x, 1, None, 0)", "harness_error"),
        ("np.moveaxis(x, 9, 0)", "harness_error"),
    ],
)
def test_where_an_error_arose_decides_whose_it_is(
    convfuzz: Convfuzz, line: str, verdict: str
) -> None:
    assert row_of(convfuzz, line)["verdict"] == verdict


def test_a_slip_in_the_script_does_not_reject_an_impossible_case(convfuzz: Convfuzz) -> None:
    case = {**CASE, "inputs": [[1, 1, 2]], "kernel": 3}
    assert row_of(convfuzz, "seen[5]", case)["verdict"] == "harness_error"


@pytest.mark.parametrize(
    ("condition", "how"),
    [("kernel == 1", "in another spelling"), ("len(set(seen)) > 1", "on a fresh operator")],
)
def test_an_exported_script_fails_on_a_decline_that_is_not_consistent(
    convfuzz: Convfuzz, condition: str, how: str
) -> None:
    row = row_of(convfuzz, f"if {condition}: raise NotImplementedError")
    assert row["verdict"] == "refused"
    script = convfuzz.run_exported(row)
    assert (script.returncode, f"declined what it accepts {how}" in script.stderr) == (1, True)
    # To decline every time is a fair way to mend that.
    for path in (convfuzz.out / "findings" / row["finding"]).glob("*.py"):
        path.write_text(path.read_text().replace(condition, "True"))
    assert convfuzz.run_exported(row).returncode == 0
