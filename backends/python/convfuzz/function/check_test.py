"""`convfuzz.check` as a test file, a script and a notebook use it."""

from __future__ import annotations

import ctypes
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import convfuzz
from convfuzz.conftest import ROOT
from convfuzz.function.conftest import pasted_call

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "backends/python")}
# Runs its argument as IPython runs a cell.
NOTEBOOK = """
import linecache, sys
linecache.cache["<cell-1>"] = (0, None, sys.argv[1].splitlines(True), "<cell-1>")
exec(compile(sys.argv[1], "<cell-1>", "exec"))
"""


def correlate(x, weight):
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2], axis=2)
    return np.einsum("ncwk,ock->now", windows, weight)


def tiled(mended):
    def conv1d(x, weight):
        print("a kernel may print")
        y = correlate(x, weight)
        if not mended:
            y[:, max(16, len(weight) // 16 * 16) :] = 0
        return y

    return conv1d


def test_a_tail_is_explained_then_replayed_first_then_forgotten(tmp_path: Path) -> None:
    with pytest.raises(AssertionError) as found:
        convfuzz.check(tiled(mended=False), out="run")
    message = str(found.value)
    assert "fails from 17, passes at 16" in message
    assert "[0, 16, 0]" in message.partition("Expected against actual")[2]
    assert "arithmetic=" not in message
    assert len(json.loads(Path("run/results.json").read_text())["findings"]) == 1
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 17"):
        exec(pasted_call(message), {"conv1d": tiled(mended=False)})
    exec(pasted_call(message), {"conv1d": tiled(mended=True)})

    with pytest.raises(AssertionError, match="from 17"):
        convfuzz.check(tiled(mended=False), cases=1, out="run")
    assert json.loads(Path("run/results.json").read_text())["command"] == "minimize"

    convfuzz.check(tiled(mended=True), cases=20)
    assert [path.name for path in (tmp_path / ".convfuzz").iterdir()] == [".gitignore"]


def test_pytest_shows_what_the_manual_says() -> None:
    page = (ROOT / "docs/functions.md").read_text()
    source, shown = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:2]
    Path("test_kernel.py").write_text(source)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--import-mode=importlib",
        "-p",
        "no:hypothesispytest",
    ]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    output = re.sub(r"(?m)^E {0,7}", "", done.stdout)
    assert done.returncode == 1
    in_readme = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    for passage in f"{shown}...\n{in_readme}".split("...\n"):
        assert passage in output, output


def logged(log: Path):
    def conv1d(x, weight):
        with log.open("a") as file:
            print(x.shape[1], len(weight), x.dtype, x.sum(), file=file)
        return correlate(x.astype(np.float32), weight.astype(np.float32))

    return conv1d


def test_the_seed_alone_decides_the_calls(tmp_path: Path) -> None:
    logs = [tmp_path / name for name in "abc"]
    for log, seed in zip(logs, ({}, {}, {"seed": 2})):
        convfuzz.check(logged(log), cases=20, **seed)
    assert logs[0].read_text() == logs[1].read_text() != logs[2].read_text()


def test_only_skip_and_dtypes_bound_every_call(tmp_path: Path) -> None:
    log = tmp_path / "log"
    aim = {"only": "in_channels_wide", "skip": ["out_channels_several"]}
    convfuzz.check(logged(log), cases=40, dtypes=[np.float16, "bf16"], **aim)
    calls = [line.split() for line in log.read_text().splitlines()]
    assert all(int(channels) >= 16 and filters == "1" for channels, filters, *_ in calls)
    assert {call[2] for call in calls} == {"float16", "bfloat16"}


def test_special_values_and_views_come_only_when_aimed_at() -> None:
    def conv1d(x, weight):
        return correlate(np.where(np.isnan(x), 0, x), weight)

    convfuzz.check(conv1d, only="view", cases=40)
    with pytest.raises(AssertionError, match="special=nan") as found:
        convfuzz.check(conv1d, only="special_values")
    with pytest.raises(AssertionError):
        exec(pasted_call(str(found.value)), {"conv1d": conv1d})
    exec(pasted_call(str(found.value)), {"conv1d": correlate})
    convfuzz.check(correlate, rank=1, only="special_values", cases=60)


def test_declining_everything_fails() -> None:
    def conv1d(x, weight):
        raise NotImplementedError("not written yet")

    with pytest.raises(AssertionError, match=r"(?s)declined all 20 cases.*not written yet"):
        convfuzz.check(conv1d, cases=20)


def test_a_tiny_error_suggests_arithmetic() -> None:
    def conv1d(x, weight):
        def tf32(array):
            return (array.copy().view(np.uint32) & 0xFFFFE000).view(np.float32)

        return correlate(tf32(x), tf32(weight))

    with pytest.raises(AssertionError, match='say so with arithmetic="tf32"'):
        convfuzz.check(conv1d)
    convfuzz.check(conv1d, arithmetic="tf32", cases=100)


def test_a_notebook_cell_is_checked_with_its_globals_and_its_source() -> None:
    cell = """
import convfuzz, inspect, numpy as np
SUBSCRIPTS = "ncw,ock->now"
def conv1d(x, w):
    assert "SUBSCRIPTS" in inspect.getsource(conv1d)
    return np.einsum(SUBSCRIPTS, x, w)
convfuzz.check(conv1d, only="pointwise", cases=9, out="o")
"""
    subprocess.run([sys.executable, "-c", NOTEBOOK, cell], env=ENVIRONMENT, check=True)
    assert json.loads(Path("o/results.json").read_text())["backends"][0]["counts"]["pass"] > 0


def test_a_triton_kernel_from_a_notebook_still_compiles_for_a_gpu() -> None:
    cell = """
import pathlib, triton, triton.language as tl
from convfuzz.function import parcel, target
@triton.jit
def twice(value):
    return 2 * value
@triton.jit(do_not_specialize=["y"])
def kernel(y, size: tl.constexpr):
    tl.store(y + tl.arange(0, size), twice(21))
parcel.pack(target.Target.of(lambda: kernel), path := pathlib.Path("function.pickle"))
linecache.clearcache()
copy = parcel.unpack(path).callable()
assert copy is not kernel and copy.params[0].do_not_specialize
source = triton.compiler.ASTSource(copy, {"y": "*i32", "size": "constexpr"}, {"size": 16})
gpu = triton.backends.compiler.GPUTarget("cuda", 80, 32)
print(triton.compile(source, gpu).asm["ttir"])
"""
    python = subprocess.check_output([ROOT / "ci/environments", "triton"], text=True).strip()
    environment = {**ENVIRONMENT, "TRITON_CACHE_DIR": "cache", "TRITON_INTERPRET": "0"}
    assert b"dense<42>" in subprocess.check_output([python, "-c", NOTEBOOK, cell], env=environment)


def test_importing_convfuzz_loads_nothing_else() -> None:
    code = "import sys; old = set(sys.modules); import convfuzz; print(set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT, text=True)
    assert eval(loaded) <= {"convfuzz", "__future__"}


def holding_a_handle():
    library = ctypes.CDLL(None)
    return lambda x, weight: library.abs(1)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "text"),
    [
        (correlate, {}, TypeError, "give its rank"),
        (lambda x: x, {"rank": 1}, TypeError, "an input and a weight"),
        (lambda x, w, tile: x, {"rank": 1}, TypeError, 'needs "tile"'),
        (holding_a_handle(), {"rank": 1}, TypeError, "cannot be sent to a worker"),
        (correlate, {"rank": 4}, ValueError, "rank is 4; choose from 1, 2, 3"),
        (correlate, {"rank": 1, "dtypes": "f64"}, ValueError, "dtypes is 'f64'"),
        (correlate, {"rank": 1, "device": "cuda"}, ValueError, "NumPy has no device"),
        (correlate, {"rank": 1, "gradients": True}, ValueError, "which have no gradients"),
        (correlate, {"rank": 1, "gradients": "x"}, ValueError, "gradients is 'x'; choose"),
        (correlate, {"rank": 1, "skip": "stridden"}, ValueError, "stridden"),
        ("missing.py:conv2d", {}, RuntimeError, "there is no file missing.py"),
    ],
)
def test_a_mistake_in_the_call_says_how_to_mend_it(function, arguments, error, text) -> None:
    with pytest.raises(error, match=text):
        convfuzz.check(function, **arguments)
