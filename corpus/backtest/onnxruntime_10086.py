"""SAME padding shifts the windows where the stride leaves input unread."""

import numpy as np
import onnxruntime

from onnx_text import model

GRAPH = """(float[1, 1, 20] x) => (float[1, 1, 2] y) {
    y = Conv <auto_pad = "SAME_UPPER", strides = [10]> (x, w)
}"""
session = onnxruntime.InferenceSession(model(GRAPH, w=np.ones((1, 1, 5), np.float32)))
x = np.arange(20, dtype=np.float32)
(y,) = session.run(None, {"x": x.reshape(1, 1, 20)})
assert y.ravel().tolist() == [x[:5].sum(), x[10:15].sum()], f"wrong values {y}"
