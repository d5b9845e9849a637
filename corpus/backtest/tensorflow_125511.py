"""An output shape of three numbers aborts a transposed convolution, where an error is due."""

import contextlib

import tensorflow as tf

with contextlib.suppress(tf.errors.InvalidArgumentError, ValueError):
    tf.nn.conv2d_transpose(tf.ones((1, 4, 4, 2)), tf.ones((3, 3, 2, 2)), [1, 4, 4], 1, "SAME")
