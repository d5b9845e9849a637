"""SAME padding with a dilation loads, and then fails in every run."""

import numpy as np
import onnxruntime

from onnx_text import model

GRAPH = """(float[1, 1, 5] x) => (float[1, 1, 5] y) {
    y = Conv <auto_pad = "SAME_UPPER", dilations = [2]> (x, w)
}"""
session = onnxruntime.InferenceSession(model(GRAPH, w=np.ones((1, 1, 3), np.float32)))
(y,) = session.run(None, {"x": np.ones((1, 1, 5), np.float32)})
assert y.ravel().tolist() == [2, 2, 3, 2, 2]
