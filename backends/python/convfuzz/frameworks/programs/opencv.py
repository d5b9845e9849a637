"""Runs an ONNX model on OpenCV's DNN module."""

from __future__ import annotations

import cv2
import numpy as np

from convfuzz.tensor import Array


def read_net(model: bytes, threads: int) -> cv2.dnn.Net:
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
    net.enableWinograd(False)  # It is inexact. Only OpenCV 4 would take it.
    return net


def infer(net: cv2.dnn.Net, feeds: dict[str, Array], outputs: list[str]) -> list[Array]:
    for name, array in feeds.items():
        # A bare array of three axes would be taken for an image with channels.
        net.setInput(cv2.Mat(array, wrap_channels=False), name)
    return [output.copy() for output in net.forward(outputs)]


def declines(error: Exception, stage: str) -> bool:
    return bool(getattr(error, "code", 0) == cv2.Error.StsNotImplemented)
