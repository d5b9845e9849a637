"""QLinearConv fails when run if the weights' zero points differ between channels."""

import numpy as np
import onnxruntime

from onnx_text import model

GRAPH = """(uint8[1, 1, 1, 1] x) => (uint8[1, 2, 1, 1] y) {
    y = QLinearConv(x, one, zero, w, ones, w_zeros, one, zero)
}"""
grids = {"one": np.float32(1), "ones": np.ones(2, np.float32), "zero": np.uint8(0)}
weight, zero_points = np.full((2, 1, 1, 1), 9, np.uint8), np.array([1, 2], np.uint8)
session = onnxruntime.InferenceSession(model(GRAPH, w=weight, w_zeros=zero_points, **grids))
(y,) = session.run(None, {"x": np.ones((1, 1, 1, 1), np.uint8)})
assert y.ravel().tolist() == [8, 7]
