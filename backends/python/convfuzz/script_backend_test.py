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
    assert (row["verdict"], f"declined what it accepts {how}" in row["reason"]) == ("refused", True)
    script = convfuzz.run_exported(row)
    assert (script.returncode, "NotImplementedError" in script.stderr) == (1, True)


def mended(convfuzz: Convfuzz, row: Any, line: str, mend: str) -> int:
    """The exit code of the row's program, once the library no longer does what `line` does."""
    path = convfuzz.out / "findings" / row["finding"] / "repro.py"
    original = path.read_text()
    path.write_text(original.replace(line, mend))
    code = convfuzz.run_exported(row).returncode
    path.write_text(original)
    return code


ONE = {**CASE, "inputs": [[1, 1, 3]]}
REAL = {"data": "real", "seed": 1}
ONE_BIT = "x = np.nextafter(x, np.float32(9))"


@pytest.mark.parametrize(
    ("line", "case", "reason"),
    [
        ("x = x + 1", ONE, "values are wrong"),
        ("x = x + (len(seen) == 1)", CASE, "values are wrong"),
        ("x = x + (len(seen) == 3)", CASE, "values are wrong"),
        ("x = x[..., 1:]", ONE, "shape"),
        ("x = x * np.nan", {**CASE, "inputs": [[1, 1, 5000]]}, "values are wrong"),
        (f"if len(seen) == 2: {ONE_BIT}", {**ONE, **REAL}, "a second run"),
        (f"if len(set(seen)) == 2: {ONE_BIT}", {**CASE, **REAL}, "a fresh operator"),
        ("return [x]", {**ONE, "kernel": 4}, "where there is none"),
    ],
)
def test_an_exported_script_fails_until_the_library_is_right_or_declines(
    convfuzz: Convfuzz, line: str, case: dict[str, Any], reason: str
) -> None:
    row = row_of(convfuzz, line, case)
    assert reason in row["reason"]
    mends = (line, "pass", "raise NotImplementedError")
    assert [mended(convfuzz, row, line, mend) for mend in mends] == [1, 0, 0]
    folder = convfuzz.out / "findings" / row["finding"]
    assert len((folder / "repro.py").read_text()) < 2000
    assert not list(folder.glob("*.npz"))
