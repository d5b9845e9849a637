"""A convolution in Triton, as a matrix product that gathers its own operands.

python triton_gemm.py                      # on a GPU
TRITON_INTERPRET=1 python triton_gemm.py   # anywhere
"""

import os

import torch
import triton
import triton.language as tl

import convfuzz

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@triton.jit
def kernel(
    x, weight, y, pixels, channels, height, width, filters, kernel_h, kernel_w, out_h, out_w,
    stride_h, stride_w, pad_h, pad_w,
    block_pixels: tl.constexpr, block_filters: tl.constexpr, block_taps: tl.constexpr,
):  # fmt: skip
    pixel = tl.program_id(0) * block_pixels + tl.arange(0, block_pixels)[:, None]
    filter_ = tl.program_id(1) * block_filters + tl.arange(0, block_filters)[None, :]
    image, place = pixel // (out_h * out_w), pixel % (out_h * out_w)
    taps = channels * kernel_h * kernel_w
    total = tl.zeros((block_pixels, block_filters), tl.float32)
    for start in range(0, taps, block_taps):
        tap = start + tl.arange(0, block_taps)
        channel = tap[None, :] // (kernel_h * kernel_w)
        row = place // out_w * stride_h - pad_h + tap[None, :] // kernel_w % kernel_h
        column = place % out_w * stride_w - pad_w + tap[None, :] % kernel_w
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        patch = tl.load(
            x + ((image * channels + channel) * height + row) * width + column,
            mask=inside & (pixel < pixels) & (channel < channels),
            other=0.0,
        )
        weights = tl.load(
            weight + filter_ * taps + tap[:, None],
            mask=(filter_ < filters) & (tap[:, None] < taps),
            other=0.0,
        )
        total += tl.dot(patch, weights)
    tl.store(
        y + (image * filters + filter_) * out_h * out_w + place,
        total,
        mask=(pixel < pixels) & (filter_ < filters),
    )


def conv2d(
    x: torch.Tensor,
    weight: torch.Tensor,
    stride: tuple[int, int] = (1, 1),
    padding: tuple[int, int] = (0, 0),
) -> torch.Tensor:
    batch, channels, height, width = x.shape
    filters, _, kernel_h, kernel_w = weight.shape
    out_h = (height + 2 * padding[0] - kernel_h) // stride[0] + 1
    out_w = (width + 2 * padding[1] - kernel_w) // stride[1] + 1
    y = x.new_empty(batch, filters, out_h, out_w)
    if y.numel():
        pixels = batch * out_h * out_w
        sizes = (pixels, channels, height, width, filters, kernel_h, kernel_w, out_h, out_w)
        grid = (triton.cdiv(pixels, 128), triton.cdiv(filters, 32))
        kernel[grid](x.contiguous(), weight.contiguous(), y, *sizes, *stride, *padding, 128, 32, 32)
    return y


if __name__ == "__main__":
    # On a GPU `tl.dot` uses tensor cores, and the interpreter runs only a few cases a second.
    convfuzz.check(conv2d, device=DEVICE, arithmetic="tf32", cases=30 if DEVICE == "cpu" else 500)
