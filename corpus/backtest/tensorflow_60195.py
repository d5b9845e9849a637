"""The operator for a 3-D weight's gradient aborts on an input of one axis."""

import contextlib

import tensorflow as tf

with contextlib.suppress(tf.errors.InvalidArgumentError):
    tf.raw_ops.Conv3DBackpropFilterV2(
        input=tf.ones([1]),
        filter_sizes=[3],
        out_backprop=tf.ones([2, 12, 3, 5, 10]),
        strides=[1] * 5,
        padding="VALID",
        data_format="NCDHW",
    )
