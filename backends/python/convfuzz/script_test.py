from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from convfuzz.problem import Expected
from convfuzz.script import Script, summarize
from convfuzz.tensor import Array

SCALE = """import numpy as np

# Tensors

def load():
    return int(factor)

def run(factor, x):
    return [factor * x + offset]
"""


def exactly(values: list[float]) -> Expected:
    return Expected(*[np.array(values)] * 3)


def run_exported(
    folder: Path, x: Array, expected: list[Expected] | None, source: str = SCALE
) -> tuple[int, str]:
    """Exports 3 * x + 0.5, and runs it."""
    script = Script(source, ["load"], [[x]], {"offset": np.array([0.5])}, {"factor": ("f", b"3")})
    for name, content in script.export([expected]).items():
        (folder / name).write_bytes(content)
    done = subprocess.run(
        [sys.executable, "repro.py"], cwd=folder, capture_output=True, text=True, check=False
    )
    return done.returncode, (done.stdout + done.stderr).strip()


@pytest.mark.parametrize(
    ("low", "high", "outcome"),
    [
        ([3.5, 6.5], [3.5, 6.5], (0, "right")),
        ([3.5, -np.inf], [4, 6.5], (0, "right")),
        ([3.5, 7], [3.5, 8], (1, "1 of 2 values are wrong: 6.5 at (1,), not 7.0 to 8.0")),
        ([3.5], [3.5], (1, "wrong shape: (2,), not (1,)")),
    ],
)
def test_an_exported_script_exits_0_only_within_the_expected_range(
    tmp_path: Path, low: list[float], high: list[float], outcome: tuple[int, str]
) -> None:
    expected = Expected(np.array(low, float), np.array(high, float), np.array(high, float))
    assert run_exported(tmp_path, np.array([1, 2], np.float32), [expected]) == outcome


@pytest.mark.parametrize(("x", "code"), [(np.nan, 0), (1, 0), (2, 1), (np.inf, 1)])
def test_an_exported_script_admits_a_nan_beside_a_number(
    tmp_path: Path, x: float, code: int
) -> None:
    bound = np.array([np.nan, -np.inf, 3.5])
    answer = Expected(bound, bound, np.array([np.nan, -np.inf, np.nan]))
    assert run_exported(tmp_path, np.array([np.nan, -np.inf, x]), [answer])[0] == code


def test_an_exported_script_shows_what_only_a_second_run_gets_wrong(tmp_path: Path) -> None:
    source = SCALE.replace("    return [factor", "    offset[:] *= 3\n    return [factor")
    answer = exactly([4.5])
    message = "1 of 1 values are wrong: 7.5 at (0,), not 4.5 to 4.5"
    assert run_exported(tmp_path, np.ones(1), [answer], source) == (1, message)


def test_large_tensors_go_beside_the_script(tmp_path: Path) -> None:
    answer = exactly([3.5] * 5000)
    assert run_exported(tmp_path, np.ones(5000), [answer]) == (0, "right")
    assert (tmp_path / "repro.py").stat().st_size < 5000  # Under a byte for each value.


def test_an_exported_impossible_case_fails_if_it_runs(tmp_path: Path) -> None:
    message = "an impossible convolution gave outputs of the shapes [(2,)]"
    assert run_exported(tmp_path, np.ones(2), None) == (1, message)


def test_an_exported_impossible_case_may_give_an_empty_output(tmp_path: Path) -> None:
    assert run_exported(tmp_path, np.ones(0), None) == (0, "right")


@pytest.mark.parametrize("line", ["    return int(factor)", "    return [factor * x + offset]"])
@pytest.mark.parametrize(("error", "code"), [("NotImplementedError", 0), ("RuntimeError", 1)])
def test_an_exported_script_exits_0_on_a_decline_but_not_on_a_failure(
    tmp_path: Path, line: str, error: str, code: int
) -> None:
    source = SCALE.replace(line, f"    raise {error}('no')")
    answer = exactly([3.5])
    assert run_exported(tmp_path, np.ones(1), [answer], source)[0] == code
    assert run_exported(tmp_path, np.ones(1), None, source) == (0, "rightly refused: no")


def test_a_script_keeps_its_line_numbers_and_its_future_import_past_the_tensors() -> None:
    source = "from __future__ import annotations\n\n# Tensors\n\ndef load() -> Unknown:\n    pass\n"
    assert Script(source, ["load"], []).define()["load"].__code__.co_firstlineno == 5


def test_scripts_with_the_same_source_share_no_state() -> None:
    source = "seen = []\n# Tensors\nseen.append(int(x))\n"
    scripts = [Script(source, [], [], {"x": np.array(x)}) for x in (1, 2)]
    assert [script.define()["seen"] for script in scripts] == [[1], [2]]


def test_a_summary_is_the_first_cause_without_its_sizes() -> None:
    error = RuntimeError("a pass failed")
    error.__cause__ = ValueError("conv2d wants 4D, got [1, 2, 3] at -7\nmore")
    assert summarize(error) == "ValueError: conv2d wants 4D, got [...] at N"
