"""Right convolutions raise no alarm: PyTorch's, the usual algorithms, and the examples."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

import convfuzz
from convfuzz.conftest import ROOT
from convfuzz.function.conftest import Functions

EXAMPLES = ROOT / "examples/functions"


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("op", ["conv", "conv_transpose"])
def test_pytorch(op: str, rank: int) -> None:
    convfuzz.check(getattr(torch.nn.functional, f"{op}{rank}d"), cases=150, gradients=rank == 2)


def padded(x, padding):
    return np.pad(x, [(0, 0), (0, 0), *((amount, amount) for amount in padding)])


def im2col_2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    span = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilation)]
    windows = sliding_window_view(padded(x, padding), span, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    batch, _, height, width = windows.shape[:4]
    columns = windows.transpose(0, 1, 4, 5, 2, 3)
    columns = columns.reshape(batch, groups, weight[0].size, height * width)
    y = weight.reshape(groups, -1, weight[0].size) @ columns
    y = y.reshape(batch, len(weight), height, width)
    return y if bias is None else y + bias[:, None, None]


# F(4, 3), on the points 0, 1, -1, 2, -2 and infinity.
A = np.float32([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
G = np.float32([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
B = np.float32([
    [4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1],
])  # fmt: skip


def winograd_2d(x, weight, padding=0):
    if weight.shape[2:] != (3, 3):
        raise NotImplementedError
    x = padded(x, padding)
    height, width = x.shape[2] - 2, x.shape[3] - 2
    x = np.pad(x, [(0, 0), (0, 0), (0, -height % 4), (0, -width % 4)])
    tiles = sliding_window_view(x, (6, 6), (2, 3))[:, :, ::4, ::4]
    y = A @ np.einsum("nchwij,ocij->nohwij", B @ tiles @ B.T, G @ weight @ G.T) @ A.T
    y = y.swapaxes(3, 4).reshape(len(x), len(weight), 4 * y.shape[2], 4 * y.shape[3])
    return y[:, :, :height, :width]


def fft_2d(x, weight, padding=0):
    x = padded(x, padding)
    size, (rows, columns) = x.shape[2:], weight.shape[2:]
    spectra = np.fft.rfft2(x), np.fft.rfft2(weight[:, :, ::-1, ::-1], size)
    y = np.fft.irfft2(np.einsum("nchw,ochw->nohw", *spectra), size)
    return y[:, :, rows - 1 :, columns - 1 :]


@pytest.mark.parametrize(
    ("kernel", "arithmetic"), [(im2col_2d, None), (winograd_2d, "winograd"), (fft_2d, "fft")]
)
def test_the_usual_algorithms(kernel, arithmetic: str | None) -> None:
    convfuzz.check(kernel, arithmetic=arithmetic)


@pytest.mark.parametrize("arithmetic", ["tf32", "winograd", "fft"])
def test_an_allowance_hides_neither_a_lost_tap_nor_inputs_cut_to_three_bits(
    functions: Functions, arithmetic: str
) -> None:
    source = """
import numpy as np
def conv2d(x, w):
    if len(w) == 8: x = (x.copy().view(np.uint32) & 0xFFE00000).view(np.float32)
    products = (x * w).reshape(len(w), -1)
    return products[:, len(w) == 2 :].sum(1).reshape(1, -1, 1, 1)
"""
    lost_tap = {"inputs": [[1, 8, 3, 3]], "out_channels": 2, "kernel": 3}
    lost_bits = {"inputs": [[1, 1, 1, 1]], "out_channels": 8, "kernel": 1, "data": "real"}
    lost_bits["tensors"] = {"inputs": [[0.6]]}  # Cut to 0.5.
    cases = [{**lost_tap, "out_channels": 1}, lost_tap, lost_bits]
    verdicts = functions.verdicts(source, "conv2d", *cases, flags=f"--arithmetic={arithmetic}")
    assert verdicts == ["pass", "wrong_values", "wrong_values"]


def run_example(path: Path, python: str = sys.executable) -> None:
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "backends/python")}
    subprocess.run([python, path], env=environment, check=True)


@pytest.mark.parametrize("name", ["tiled_numpy.py", "kernelbench_depthwise.py"])
def test_the_example(name: str) -> None:
    run_example(EXAMPLES / name)


def test_the_c_example(tmp_path: Path) -> None:
    build = ["cc", "-O2", "-shared", "-fPIC", EXAMPLES / "conv1d.c", "-o", tmp_path / "conv1d.so"]
    subprocess.run(build, check=True)
    run_example(Path(shutil.copy(EXAMPLES / "c_kernel.py", tmp_path)))


def test_the_triton_example(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    python = subprocess.check_output([ROOT / "ci/environments", "triton"], text=True).strip()
    run_example(EXAMPLES / "triton_gemm.py", python)
