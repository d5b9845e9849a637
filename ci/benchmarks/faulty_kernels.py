"""Two-dimensional convolutions with the mistakes that people make, each with its real condition."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Callable, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[int, int]
Kernel = Callable[..., Array]
K = TypeVar("K", bound=Kernel)
Sizes = dict[str, Any]  # Those of `rivals.Shape` that are not the least.

ONE, ZERO = (1, 1), (0, 0)
_ALWAYS_TRUE = r"forward|rank=2|float|dtype=f32"


@dataclass(frozen=True)
class Fault:
    kernel: Kernel
    # The condition: each pattern must match a term of the trigger.
    condition: Sequence[str]
    # Cases on its two sides, which a test runs to show that it is the real one.
    fails: Sizes
    passes: Sizes
    also: Sequence[str] = ()  # True of every failure too, so a trigger may say it.
    instead: str = ""  # For a fault with no condition, what the explanation must say.

    def is_named_by(self, trigger: Sequence[str], instead: str) -> bool:
        """Any other term would make the trigger narrower than the truth."""
        true = "|".join([*self.condition, *self.also, _ALWAYS_TRUE])
        return (
            all(any(re.fullmatch(part, term) for term in trigger) for part in self.condition)
            and all(re.fullmatch(true, term) for term in trigger)
            and re.search(self.instead, instead) is not None
        )


FAULTS: dict[str, Fault] = {}


def fault(*condition: str, **rest: Any) -> Callable[[K], K]:
    def register(kernel: K) -> K:
        FAULTS[kernel.__name__] = Fault(kernel, condition, **rest)
        return kernel

    return register


def windows(x: Array, weight: Array, stride: Pair, padding: Pair, dilation: Pair = ONE) -> Array:
    """Indexed by image, channel, output row and column, and kernel row and column."""
    if any(padding):
        x = np.pad(x, [ZERO, ZERO, (padding[0],) * 2, (padding[1],) * 2])
    span = tuple((size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilation))
    every = sliding_window_view(x, span, (2, 3))
    return every[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def product(patches: Array, weight: Array) -> Array:
    return np.moveaxis(np.tensordot(patches, weight, ([1, 4, 5], [1, 2, 3])), -1, 1)


def zeros_for(patches: Array, weight: Array) -> Array:
    return np.zeros((len(patches), len(weight), *patches.shape[2:4]), np.float32)


def whole_tiles(size: int, tile: int) -> list[slice]:
    """A grid that is rounded down, with a guard for sizes below one tile."""
    return [slice(i * tile, (i + 1) * tile) for i in range(max(1, size // tile))]


def overlapping_tiles(size: int, tile: int) -> list[slice]:
    """The last tile is moved back to stay in bounds, which is wrong for anything that adds."""
    starts = (max(0, min(start, size - tile)) for start in range(0, size, tile))
    return [slice(start, start + tile) for start in starts]


def one_tile(size: int, tile: int) -> list[slice]:
    """One thread for each index, in a block of a fixed size."""
    return [slice(0, min(size, tile))]


Tiling = Callable[[int, int], list[slice]]


def tiled(axis: str, tile: int, tiling: Tiling) -> Kernel:
    def conv2d(x: Array, weight: Array, stride: Pair = ONE, padding: Pair = ZERO) -> Array:
        patches = windows(x, weight, stride, padding)
        y = zeros_for(patches, weight)
        sizes = dict(zip(("batch", "filters", "height", "width"), y.shape), channels=x.shape[1])
        for part in tiling(sizes[axis], tile):
            n, f, h, w, c = (part if name == axis else slice(None) for name in sizes)
            y[n, f, h, w] += product(patches[n, c, h, w], weight[f, c])
        return y

    return conv2d


# For each axis: how a trigger names it, the traits that a long one implies, and its three tails.
_TAILS: dict[str, tuple[str, str, dict[int, Tiling]]] = {
    "batch": ("batch", "batched|batch_large", {16: whole_tiles, 64: one_tile, 256: whole_tiles}),
    "filters": (
        "out_channels(_per_group)?",
        "out_channels_(several|wide)",
        {16: whole_tiles, 128: overlapping_tiles, 256: one_tile},
    ),
    "channels": (
        "in_channels(_per_group)?",
        "in_channels_(several|wide)",
        {16: overlapping_tiles, 32: whole_tiles, 256: whole_tiles},
    ),
    "height": ("output_(size|height)", "", {16: whole_tiles, 64: overlapping_tiles, 256: one_tile}),
    "width": ("output_(size|width)", "", {16: one_tile, 32: whole_tiles, 256: whole_tiles}),
}
for _axis, (_size, _implied, _tilings) in _TAILS.items():
    for _tile, _tiling in _tilings.items():
        FAULTS[f"{_axis}_{_tile}_{_tiling.__name__}"] = Fault(
            tiled(_axis, _tile, _tiling),
            [f"{_size}>={_tile + 1}"],
            fails={_axis: _tile + 1},
            passes={_axis: _tile},
            also=[_implied, *[f"{_size}%{_tile}!=0"] * (_tiling is not one_tile)],
        )


@fault(
    "output_pixels>=129",
    also=["output_pixels%128!=0"],
    fails={"height": 3, "width": 43},
    passes={"height": 4, "width": 32},
)
def pixels_128_whole_tiles(x: Array, weight: Array, padding: Pair = ZERO) -> Array:
    patches = windows(x, weight, ONE, padding)
    y = zeros_for(patches, weight)
    pixels = y.shape[2] * y.shape[3]
    columns = patches.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), weight[0].size, pixels)
    flat = y.reshape(len(x), len(weight), pixels)
    for part in whole_tiles(pixels, 128):
        flat[:, :, part] = weight.reshape(len(weight), -1) @ columns[:, :, part]
    return y


@fault(
    "sum_length>=65",
    also=["sum_length%64!=0"],
    fails={"channels": 13, "kernel": (1, 5), "width": 5},
    passes={"channels": 16, "kernel": (1, 4), "width": 5},
)
def sum_64_whole_tiles(x: Array, weight: Array, padding: Pair = ZERO) -> Array:
    patches = windows(x, weight, ONE, padding).transpose(0, 2, 3, 1, 4, 5)
    rows, filters = (
        patches.reshape(*patches.shape[:3], weight[0].size),
        weight.reshape(len(weight), -1),
    )
    parts = [rows[..., k] @ filters[:, k].T for k in whole_tiles(weight[0].size, 64)]
    y: Array = np.sum(parts, axis=0)
    return np.moveaxis(y, -1, 1)


def by_group(patches: Array, weight: Array, groups: int) -> list[Array]:
    return list(map(product, np.split(patches, groups, 1), np.split(weight, groups)))


@fault("groups>=33", also=["grouped|many_groups"], fails={"groups": 33}, passes={"groups": 32})
def groups_32_one_tile(x: Array, weight: Array, groups: int = 1) -> Array:
    parts = by_group(windows(x, weight, ONE, ZERO), weight, groups)
    return np.concatenate([part * (group < 32) for group, part in enumerate(parts)], 1)


@fault(
    "input_(size|width)>=33",
    "spatial_kernel",
    also=["input_large"],
    fails={"width": 33, "kernel": (1, 2)},
    passes={"width": 32, "kernel": (1, 2)},
)
def halo_not_loaded(x: Array, weight: Array) -> Array:
    y = zeros_for(windows(x, weight, ONE, ZERO), weight)
    for start in range(0, y.shape[3], 32):
        shared = np.zeros((*x.shape[:3], 32 + weight.shape[3] - 1), np.float32)
        own = x[..., start : start + 32]
        shared[..., : own.shape[3]] = own
        tile = y[..., start : start + 32]
        tile[...] = product(windows(shared, weight, ONE, ZERO), weight)[..., : tile.shape[3]]
    return y


@fault("padded", fails={"padding": (0, 1)}, passes={"kernel": (1, 2), "width": 3})
def clamps_instead_of_masking(x: Array, weight: Array, padding: Pair = ZERO) -> Array:
    rows, columns = (np.arange(-p, n + p).clip(0, n - 1) for n, p in zip(x.shape[2:], padding))
    return product(windows(x[:, :, rows][..., columns], weight, ONE, ZERO), weight)


@fault(
    "stride_nonsquare",
    also=["strided"],
    fails={"stride": (1, 2), "width": 3},
    passes={"stride": (2, 2), "width": 3},
)
def one_stride_for_both_axes(x: Array, weight: Array, stride: Pair = ONE) -> Array:
    return product(windows(x, weight, (stride[0], stride[0]), ZERO), weight)


@fault(
    "dilated",
    "spatial_kernel",
    fails={"dilation": (1, 2), "kernel": (1, 2), "width": 3},
    passes={"dilation": (1, 2), "width": 3},
)
def dilation_only_in_the_shape(x: Array, weight: Array, dilation: Pair = ONE) -> Array:
    height, width = windows(x, weight, ONE, ZERO, dilation).shape[2:4]
    return product(windows(x, weight, ONE, ZERO)[:, :, :height, :width], weight)


@fault("spatial_kernel", fails={"kernel": (1, 2), "width": 2}, passes={"width": 2})
def kernel_flipped(x: Array, weight: Array, stride: Pair = ONE, padding: Pair = ZERO) -> Array:
    return product(windows(x, weight, stride, padding), weight[:, :, ::-1, ::-1])


@fault(
    "kernel_even|span_even",
    also=["spatial_kernel"],
    fails={"kernel": (1, 2), "width": 3},
    passes={"kernel": (1, 3), "width": 3},
)
def taps_counted_from_the_centre(x: Array, weight: Array, padding: Pair = ZERO) -> Array:
    rows, columns = (slice(2 * ((size - 1) // 2) + 1) for size in weight.shape[2:])
    patches = windows(x, weight, ONE, padding)
    return product(patches[..., rows, columns], weight[..., rows, columns])


@fault("grouped", fails={"groups": 2}, passes={"channels": 2, "filters": 2})
def group_offset_forgotten(x: Array, weight: Array, groups: int = 1) -> Array:
    return product(windows(x[:, : x.shape[1] // groups], weight, ONE, ZERO), weight)


@fault(
    "depthwise_multiplier",
    also=["depthwise|grouped|in_channel_single|out_channels_several"],
    fails={"groups": 2, "filters": 2},
    passes={"groups": 2, "filters": 2, "channels": 2},
)
def depthwise_channel_by_remainder(x: Array, weight: Array, groups: int = 1) -> Array:
    if groups == x.shape[1]:
        x, groups = x[:, np.arange(len(weight)) % groups], len(weight)
    return np.concatenate(by_group(windows(x, weight, ONE, ZERO), weight, groups), 1)


@fault(
    "bias",
    "in_channels(_per_group)?>=65",
    also=["in_channels_(several|wide)"],
    fails={"bias": True, "channels": 65},
    passes={"bias": True, "channels": 64},
)
def bias_added_by_every_split(x: Array, weight: Array, bias: Array | None = None) -> Array:
    patches = windows(x, weight, ONE, ZERO)
    y = zeros_for(patches, weight)
    for start in range(0, x.shape[1], 64):
        y += product(patches[:, start : start + 64], weight[:, start : start + 64])
        y += 0 if bias is None else bias[:, None, None]
    return y


@fault(
    "bias",
    "out_channels(_per_group)?>=33",
    also=["out_channels_(several|wide)"],
    fails={"bias": True, "filters": 33},
    passes={"bias": True, "filters": 32},
)
def bias_indexed_within_the_tile(x: Array, weight: Array, bias: Array | None = None) -> Array:
    y = product(windows(x, weight, ONE, ZERO), weight)
    return y if bias is None else y + bias[np.arange(len(weight)) % 32, None, None]


@fault(
    "layout=channels_last",
    also=["in_channels_several"],
    fails={"channels_last": True, "channels": 2, "width": 2},
    passes={"channels": 2, "width": 2},
)
def strides_ignored(x: Array, weight: Array, padding: Pair = ZERO) -> Array:
    return product(windows(x.ravel("K").reshape(x.shape), weight, ONE, padding), weight)


@fault(instead="f16", also=["data=real"], fails={"channels": 4096}, passes={})
def half_precision_accumulator(x: Array, weight: Array) -> Array:
    patches = windows(x, weight, ONE, ZERO)
    y = zeros_for(patches, weight).astype(np.float16)
    for start in range(0, x.shape[1], 16):
        y += product(patches[:, start : start + 16], weight[:, start : start + 16])
    return y.astype(np.float32)
