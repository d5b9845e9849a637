"""What a function is given, and what each thing that it can do counts as."""

from __future__ import annotations

import os
import signal
import subprocess
import sys

import pytest

from convfuzz.conftest import ROOT, Convfuzz
from convfuzz.frames import Channel
from convfuzz.function.conftest import Functions

HEAD = """
import ctypes, os, numpy as np
print("so may an import"); os.write(1, b"CVFZ")
def right(x, w):
    return np.einsum("nc...,oc...->no...", x, w)
"""
SQUARE = {"inputs": [[1, 2, 1, 1]], "out_channels": 2, "kernel": 1}


def with_filters(count: int, **more: object) -> dict[str, object]:
    return {"inputs": [[1, 2, 3]], "out_channels": count, "kernel": 1, **more}


def test_arguments_arrive_as_annotated_and_the_rest_never_vary(functions: Functions) -> None:
    source = f"""{HEAD}
def conv2d(x, w, stride: int = 1, *, dilation=1, tile=8):
    assert (stride, dilation, tile) == (2, (3, 3), 8)
    return right(x, w)
"""
    taken = {**SQUARE, "stride": 2, "dilation": 3}
    others = [{"stride": [2, 1]}, {"padding": 1}, {"groups": 2}, {"bias": True}, {"dtype": "f16"}]
    others += [{"op": "conv_transpose"}, {"inputs": [[1, 2, 1]]}, {"then": ["relu"]}]
    verdicts = functions.verdicts(source, "conv2d", taken, *({**taken, **o} for o in others))
    assert verdicts == ["pass"] + ["unsupported"] * len(others)


def test_each_outcome_has_its_verdict(functions: Functions) -> None:
    source = f"""{HEAD}
def conv1d(x, w):
    y = right(x, w)
    if len(w) == 1: raise NotImplementedError
    if len(w) == 2: raise IndexError("no such tile")
    if len(w) == 3: return None
    if len(w) == 4: ctypes.string_at(0)
    if len(w) == 5: x *= 2
    if len(w) == 6: w[0] = 0
    if len(w) == 7: np.lib.stride_tricks.as_strided(x, [7], [4])[6] = 0
    if len(w) == 8: y += 0 * np.lib.stride_tricks.as_strided(x, [7], [4])[6]
    if len(w) == 9: return y[0]
    return y.astype(np.float64)
"""
    cases = [with_filters(count) for count in range(1, 11)] + [with_filters(2, kernel=4)]
    rows = functions.rows(source, "conv1d", *cases)
    assert [row["verdict"] for row in rows] == [
        *("unsupported", "refused", "refused", "crash", "memory", "memory", "memory"),
        *("wrong_values", "wrong_shape", "pass", "rejected"),
    ]
    assert "IndexError: no such tile (in conv1d, line 10)" in rows[1]["reason"]
    changes = ["it changed its input", "it changed its weight", "it wrote outside its input"]
    assert [row["reason"] for row in rows[4:7]] == changes


def test_a_hang_costs_only_its_case(functions: Functions, convfuzz: Convfuzz) -> None:
    functions.file.write_text(f"{HEAD}\ndef conv1d(x, w):\n    while True: pass")
    worker = f"{sys.executable} -m convfuzz.function {functions.file}:conv1d"
    case = convfuzz.save(with_filters(1))
    (row,) = convfuzz.results("repro", case, "--worker", worker, "--timeout=0.5")["rows"]
    assert row["verdict"] == "hang"


def test_memory_that_held_the_answer_comes_back_as_nan(functions: Functions) -> None:
    source = f"""{HEAD}
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
def conv1d(x, w):
    y = right(x, w)
    y.copy()
    small = np.empty_like(y)
    libc.free(ctypes.c_void_p(ctypes.memset(libc.malloc(24), 0, 24)))
    assert ctypes.string_at(libc.malloc(24), 24) == b"\\xff" * 24
    assert np.isnan(small).all() and np.isnan(np.empty(10**6, np.float16)).all()
    return y
"""
    assert functions.verdicts(source, "conv1d", with_filters(2)) == ["pass"]


LAYOUTS = [
    {},
    {"layout": "channels_last"},
    {"layout": {"order": "channels_first", "input_channel_gap": 1, "input_row_gap": 2}},
    {"weight_layout": "channels_last"},
]


def test_ignoring_strides_fails_and_so_does_the_exported_program(
    functions: Functions, convfuzz: Convfuzz
) -> None:
    source = """
import numpy as np
def dense(a):
    return np.lib.stride_tricks.as_strided(a, [a.size], [4]).reshape(a.shape)
def conv1d(x, w):
    return np.einsum("nck,ock->no", dense(x), dense(w))[..., None]
"""
    cases = [with_filters(60, kernel=3, **layout) for layout in LAYOUTS]
    rows = functions.rows(source, "conv1d", *cases)
    assert [row["verdict"] for row in rows] == ["pass"] + ["wrong_values"] * 3
    assert all("Arrays are not equal" in convfuzz.run_exported(row).stderr for row in rows[1:])
    functions.file.write_text(source.replace("dense(x), dense(w)", "x, w"))
    assert [convfuzz.run_exported(row).returncode for row in rows[1:]] == [0, 0, 0]
    functions.file.write_text("def conv1d(x, w): raise NotImplementedError")
    assert convfuzz.run_exported(rows[1]).returncode == 0


def test_tensors_of_pytorch_are_poisoned_and_watched(
    functions: Functions, convfuzz: Convfuzz
) -> None:
    source = """
from __future__ import annotations
from torch import Tensor as T, conv1d as right, empty_like
def conv1d(x: T, w):
    y = right(x, w)
    if len(w) == 2: x.relu_()
    return y + 0 * empty_like(y) if len(w) == 3 else y
"""
    cases = [with_filters(1, dtype="bf16", **layout) for layout in LAYOUTS]
    cases += [with_filters(2, **LAYOUTS[1]), with_filters(3)]
    rows = functions.rows(source, "conv1d", *cases, flags="--dtypes=f32,bf16")
    assert [row["verdict"] for row in rows] == ["pass"] * 4 + ["memory", "wrong_values"]
    assert "AssertionError: changed" in convfuzz.run_exported(rows[4]).stderr


def test_jax_gets_its_own_arrays(functions: Functions, convfuzz: Convfuzz) -> None:
    source = """
import jax
def conv1d(x: jax.Array, w, stride):
    assert isinstance(x, jax.Array) and isinstance(w, jax.Array)
    return jax.lax.conv(x, w, stride, "VALID") + (len(w) == 2)
"""
    cases = [with_filters(1, stride=2), with_filters(1, dtype="bf16"), with_filters(2)]
    rows = functions.rows(source, "conv1d", *cases, flags="--dtypes=f32,bf16 --device=cpu:0")
    assert [row["verdict"] for row in rows] == ["pass", "pass", "wrong_values"]
    assert "Arrays are not equal" in convfuzz.run_exported(rows[2]).stderr


def test_a_copy_of_the_forking_worker_serves_with_no_new_import() -> None:
    command = [sys.executable, "-m", "convfuzz.function", "torch.nn.functional:conv2d", "--fork"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "backends/python")}
    pipes = [os.pipe() for _ in range(4)]
    streams = [
        {"path": f"/proc/{os.getpid()}/fd/{r}", "inode": os.fstat(r).st_ino} for r, _ in pipes
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as server:
        control = Channel(server.stdout, server.stdin)
        control.send({"streams": streams})
        copy = control.receive()[0]["pid"]
        with open(pipes[1][0], "rb") as replies, open(pipes[0][1], "wb") as requests:
            worker = Channel(replies, requests)
            worker.send({"request": "describe"})
            (variant,) = worker.receive()[0]["variants"]
            os.kill(copy, signal.SIGKILL)
    for fd in (pipes[0][0], pipes[1][1], *pipes[2], *pipes[3]):
        os.close(fd)
    assert ["transposed"] in variant["avoid"]
    assert ["strided"] not in variant["avoid"]


@pytest.mark.parametrize(
    ("source", "text"),
    [("", 'defines no "conv2d"'), ("import no_such_package", "kernels.py, line 1")],
)
def test_a_file_that_cannot_serve_says_why(convfuzz: Convfuzz, source: str, text: str) -> None:
    (file := convfuzz.folder / "kernels.py").write_text(source)
    done = convfuzz.call("fuzz", "--worker", f"{sys.executable} -m convfuzz.function {file}:conv2d")
    assert done.returncode == 3
    assert text in done.stderr
