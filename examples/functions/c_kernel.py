"""A convolution in C, called through ctypes.

cc -O2 -shared -fPIC conv1d.c -o conv1d.so && python c_kernel.py
"""

import ctypes
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import convfuzz

Array = NDArray[np.float32]

library = ctypes.CDLL(str(Path(__file__).resolve().with_name("conv1d.so")))
library.conv1d.argtypes = [np.ctypeslib.ndpointer(np.float32)] * 3 + [ctypes.c_long] * 9
library.conv1d.restype = None


def conv1d(x: Array, weight: Array, stride: int = 1, padding: int = 0, dilation: int = 1) -> Array:
    filters, _, taps = weight.shape
    out_width = (x.shape[2] + 2 * padding - dilation * (taps - 1) - 1) // stride + 1
    y = np.empty((len(x), filters, out_width), np.float32)
    arrays = (np.ascontiguousarray(x), np.ascontiguousarray(weight), y)
    library.conv1d(*arrays, *x.shape, filters, taps, out_width, stride, padding, dilation)
    return y


if __name__ == "__main__":
    convfuzz.check(conv1d)
