"""Exports real frameworks' scripts for failures that the worker alone has, so each must pass."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

import pytest

from convfuzz.conftest import Convfuzz
from convfuzz.program.export import MOST_LINES
from convfuzz.program.layout import WIDTH

# Spoils what the library gave, and keeps every program, where a run would keep one for each cause.
SPOILER = """
import pathlib, tempfile
from convfuzz import backend, script, tensor

run, export = script.ScriptOperator.run, script.export

def spoiled(self, index):
    *others, last = run(self, index)
    if fault == "error":
        raise backend.Refusal("failed", "spoiled")
    last = last if isinstance(last, tensor.Tensor) else tensor.Tensor.of(last)
    values = last.values.copy()
    value = values.flat[-1]
    values.flat[-1] = value ^ 64 if values.dtype.kind in "iu" else abs(value) * 8 + 1024
    return [*others, tensor.Tensor(last.dtype, values)]

def kept(*arguments):
    own = pathlib.Path(tempfile.mkdtemp(dir=folder))
    for name, content in (files := export(*arguments)).items():
        (own / name).write_bytes(content)
    return files

script.ScriptOperator.run, script.export = spoiled, kept
"""
# One interpreter runs them all, since a framework takes seconds to import.
RUN_ALL = """
import runpy, sys
for path in sys.argv[1:]:
    print(path, flush=True)
    runpy.run_path(path)
assert not [name for name in sys.modules if name.startswith("convfuzz")]
"""

SMALL = {"inputs": [[1, 2, 3, 3]], "out_channels": 1, "kernel": 2}
LAYER = {"inputs": [[2, 8, 9, 7]], "out_channels": 6, "kernel": [3, 2], "bias": True}
SHAPES = [
    SMALL,
    {**LAYER, "groups": 2, "stride": [2, 1], "dilation": [1, 2]},
    {**LAYER, "op": "conv_transpose", "stride": 2, "output_padding": 1},
    {**SMALL, "inputs": [[1, 2, 5], [2, 2, 4]], "then": ["relu"]},
]
GRAPHS = [
    {**SMALL, "before": [{"op": "pad", "mode": "reflect"}], "then": ["residual_add", "relu6"]},
    {**SMALL, "then": ["channel_add", "second_consumer", {"op": "conv", "padding": 1}]},
    {**SMALL, "then": ["batch_norm", "sigmoid"], "data": {"mode": "real"}},
]
GRADIENTS = [
    {**case, "gradients": [of], "padding": 1, "bias": True}
    for case in SHAPES[1:3]
    for of in ("input", "weight", "bias")
]


def quantized(dtype: str) -> list[dict[str, object]]:
    return [
        {**SMALL, "dtype": dtype, "quantization": {"input_zero_point": 3}},
        {**LAYER, "dtype": dtype, "quantization": {"per_channel": True}},
    ]


heavy = pytest.mark.heavy
FLOATS = SHAPES + GRAPHS


def programs(
    convfuzz: Convfuzz, backend: str, fault: str, cases: list[dict[str, object]]
) -> list[Path]:
    name = backend.partition(":")[0]
    if name in ("jax", "mnn", "tensorflow", "tvm"):
        convfuzz.use(name)
    (folder := convfuzz.folder / fault).mkdir()
    settings = f"fault, folder = {fault!r}, {str(folder)!r}"
    (convfuzz.folder / "sitecustomize.py").write_text(settings + SPOILER)
    selection = ["--python", convfuzz.python, "--backend", backend, "--jobs", 1]
    done = convfuzz.call("repro", *map(convfuzz.save, cases), *selection, "--out", folder / "out")
    assert done.returncode == 1, done.stdout + done.stderr
    found = sorted(folder.glob("tmp*/repro.py"), key=lambda each: each.stat().st_mtime_ns)
    rows = json.loads((folder / "out/results.json").read_text())["rows"]
    assert len(found) == sum(row["verdict"] != "unsupported" for row in rows)
    return found


@pytest.mark.parametrize(
    ("backend", "cases"),
    [
        ("pytorch:api=module,onednn=off", FLOATS + GRADIENTS),
        ("pytorch:api=prepacked,engine=qnnpack", quantized("quint8")),
        ("pytorch:api=converted,engine=qnnpack", quantized("quint8")),
        ("onnxruntime:optimization=all", FLOATS + quantized("quint8")),
        ("litert:kernels=reference", FLOATS + quantized("qint8")),
        ("ncnn:device=cpu,winograd=off", [*FLOATS, {**SMALL, "dtype": "qint8"}]),
        ("openvino:form=operator", SHAPES),
        ("opencv:form=operator", SHAPES),
        pytest.param("executorch:target=xnnpack", [*quantized("qint8")[:1], SMALL], marks=heavy),
        pytest.param("pytorch:api=compile,mode=static", [SMALL, GRADIENTS[0]], marks=heavy),
        pytest.param("jax:order=NHWC", FLOATS + GRADIENTS, marks=heavy),
        pytest.param("mnn:api=expr", [SMALL, SHAPES[2]], marks=heavy),
        pytest.param("mnn:api=converter,winograd=off", SHAPES, marks=heavy),
        pytest.param("tensorflow:api=conv", [SMALL, SHAPES[2], *quantized("qint8")], marks=heavy),
        pytest.param("tvm:pipeline=fused", SHAPES, marks=heavy),
    ],
)
def test_a_program_is_one_short_file_that_a_right_library_passes(
    convfuzz: Convfuzz, backend: str, cases: list[dict[str, object]]
) -> None:
    wrong, refused = (programs(convfuzz, backend, fault, cases) for fault in ("value", "error"))
    command = [convfuzz.python, "-I", "-c", RUN_ALL, *map(str, wrong + refused)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-200:] + done.stderr
    for path in wrong + refused:
        assert list(path.parent.iterdir()) == [path]
        assert max(map(len, path.read_text().splitlines())) <= WIDTH, path
    assert all("expected = np.zeros(" in p.read_text() or ".sum(" in p.read_text() for p in wrong)
    assert len(wrong[0].read_text().splitlines()) <= MOST_LINES
    assert len(refused[0].read_text().splitlines()) <= MOST_LINES


def test_tensors_that_cannot_repeat_go_to_a_file_and_a_large_output_is_checked_by_bounds(
    convfuzz: Convfuzz,
) -> None:
    # Too many outputs for the definition's loop, and too many values to be made to repeat.
    case: dict[str, object] = {"inputs": [[1, 1, 750, 750]], "out_channels": 1, "kernel": 1}
    (path,) = programs(convfuzz, "onnxruntime:form=operator,optimization=none", "value", [case])
    text = path.read_text()
    assert 'np.load("tensors.npz")' in text
    assert "(low <= actual) & (actual <= high)" in text
    subprocess.run([convfuzz.python, "-I", path], cwd=path.parent, check=True)
    path.write_text(text.replace("\nhigh = ", "\nhigh = -1 + "))
    spoiled = subprocess.run(
        [convfuzz.python, "-I", path], cwd=path.parent, capture_output=True, text=True, check=False
    )
    assert "AssertionError" in spoiled.stderr
