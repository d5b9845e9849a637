"""A depthwise convolution fails an assertion once an add is fused into it."""

import cv2
import numpy as np

from onnx_text import model

GRAPH = """(float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y) {
    skip = Conv <kernel_shape = [1, 1]> (x, mix)
    filtered = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1], group = 8> (x, w)
    total = Add(filtered, skip)
    y = Relu(total)
}"""
weights = {"mix": np.ones((8, 8, 1, 1), np.float32), "w": np.ones((8, 1, 3, 3), np.float32)}
net = cv2.dnn.readNetFromONNX(np.frombuffer(model(GRAPH, **weights), np.uint8))
net.setInput(np.ones((1, 8, 6, 6), np.float32))
centre = net.forward()[0, 0, 2, 2]
assert centre == 9 + 8, f"wrong value {centre}"
