"""Fusing a QDQ convolution drops the bias's own scale."""

import numpy as np
import onnxruntime

from onnx_text import model

GRAPH = """(float[1, 1, 1, 1] x) => (float[1, 1, 1, 1] y) {
    x_codes = QuantizeLinear(x, one, zero)
    x_real = DequantizeLinear(x_codes, one, zero)
    w_real = DequantizeLinear(w, one, zero)
    b_real = DequantizeLinear(b, half)
    total = Conv(x_real, w_real, b_real)
    y_codes = QuantizeLinear(total, one, zero)
    y = DequantizeLinear(y_codes, one, zero)
}"""
grids = {"one": np.float32(1), "half": np.float32(0.5), "zero": np.uint8(0)}
weight, bias = np.ones((1, 1, 1, 1), np.uint8), np.array([20], np.int32)
session = onnxruntime.InferenceSession(model(GRAPH, w=weight, b=bias, **grids))
(y,) = session.run(None, {"x": np.ones((1, 1, 1, 1), np.float32)})
assert y.item() == 1 + 20 * 0.5, f"wrong values {y}"
