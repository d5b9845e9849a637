"""A ConvTranspose with an output_shape crops its odd element at the wrong end."""

import tempfile
from pathlib import Path

import _tools
import numpy as np
import onnxruntime
from MNN import expr, nn

from onnx_text import model

GRAPH = """(float[2, 3, 8, 8] x) => (float[2, 4, 16, 16] y) {
    y = ConvTranspose <kernel_shape = [3, 3], strides = [2, 2], output_shape = [16, 16]> (x, w)
}"""
content, x = model(GRAPH, w=np.ones((3, 4, 3, 3), np.float32)), np.ones((2, 3, 8, 8), np.float32)
with tempfile.TemporaryDirectory() as folder:
    source, converted = f"{folder}/model.onnx", f"{folder}/model.mnn"
    Path(source).write_bytes(content)
    _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", source, "--MNNModel", converted])
    module = nn.load_module_from_file(converted, ["x"], ["y"])
y = expr.convert(module.forward([expr.const(x, x.shape, expr.NCHW, expr.float)])[0], expr.NCHW)
(expected,) = onnxruntime.InferenceSession(content).run(None, {"x": x})
assert np.array_equal(y.read(), expected), "wrong values"
