"""Builds small ONNX models, and checks them as a user does."""

import json
import shutil
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


class Net:
    """A chain of nodes from the input "x". `last` is the latest value."""

    def __init__(self, shape=(1, 4, 12, 12), dtype=np.float32):
        self.nodes, self.constants, self.last, self.channels = [], [], "x", shape[1]
        self.dtype, self.random = dtype, np.random.default_rng(3)
        self.inputs = [self.info("x", shape)]

    def info(self, name, shape=None, dtype=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        return helper.make_tensor_value_info(name, element, shape)

    def constant(self, values, dtype=None):
        name = f"constant{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(np.asarray(values, dtype or self.dtype), name)
        )
        return name

    def add(self, op, *more, name=None, first=None, **attributes):
        name = name or f"{op}{len(self.nodes)}"
        inputs = [first or self.last, *more]
        self.nodes.append(helper.make_node(op, inputs, [f"{name}_out"], name, **attributes))
        self.last = f"{name}_out"
        return self.last

    def conv(self, name, kernel=3, channels=None, gain=1, op="Conv", **attributes):
        channels, groups = channels or self.channels, attributes.get("group", 1)
        rows, columns = (channels, self.channels) if op == "Conv" else (self.channels, channels)
        weight = self.random.normal(size=(rows, columns // groups, kernel, kernel))
        weight *= gain * np.sqrt(2 / weight[0].size)
        if not {"pads", "auto_pad", "output_shape"} & attributes.keys():
            attributes["pads"] = [kernel // 2] * 4
        self.channels, bias = channels, self.random.normal(size=channels) / 4
        return self.add(op, self.constant(weight), self.constant(bias), name=name, **attributes)

    def plain(self, numbers):
        for number in numbers:
            self.conv(f"layer{number}")
            self.add("LeakyRelu", alpha=0.25)
        return self

    def model(self, **more):
        graph = helper.make_graph(
            self.nodes, "net", self.inputs, [self.info(self.last)], self.constants
        )
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("own", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, **more)


class Checked(NamedTuple):
    code: int
    output: str
    results: dict

    def verdicts(self):
        """The set of them for each layer."""
        found = {}
        for row in self.results["rows"]:
            found.setdefault(row["layer"], set()).add(row["verdict"])
        return found

    def failing(self):
        return {row["layer"] for row in self.results["rows"] if "finding" in row}

    def case(self, layer):
        return next(c["case"] for c in self.results["cases"] if c["name"] == layer)

    def whole(self):
        return {run["backend"]: run["verdict"] for run in self.results["model"]["whole"]}


@pytest.fixture
def net():
    return Net


@pytest.fixture
def check(convfuzz):
    def run(model, *flags):
        if not hasattr(model, "exists"):
            proto = model if isinstance(model, onnx.ModelProto) else model.model()
            onnx.save(proto, model := convfuzz.folder / "model.onnx")
        out = convfuzz.out = convfuzz.folder / "run"
        shutil.rmtree(out, ignore_errors=True)
        done = convfuzz.call("check", model, "--python", convfuzz.python, "--out", out, *flags)
        file = out / "results.json"
        results = json.loads(file.read_text()) if file.exists() else {}
        return Checked(done.returncode, done.stdout + done.stderr, results)

    return run
