"""The two usual ways to test a kernel against PyTorch: `allclose` on one shape, and Hypothesis."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from typing import Any

import hypothesis
import numpy as np
import torch
from hypothesis import strategies

from benchmarks.faulty_kernels import Array, Kernel, Pair

EXAMPLES = 1000  # Ten times Hypothesis's default, and twice convfuzz's.
TILES = (16, 32, 64, 128, 256)


@dataclass(frozen=True)
class Shape:
    batch: int = 1
    channels: int = 1  # In each group, as are the filters.
    filters: int = 1
    height: int = 1
    width: int = 1
    groups: int = 1
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    bias: bool = False
    channels_last: bool = False


# A layer as a quick test has it.
USUAL = Shape(16, 64, 128, 32, 32, kernel=(3, 3), bias=True)


def agrees(kernel: Kernel, shape: Shape, seed: int = 0, whole_numbers: bool = True) -> bool:
    """With PyTorch: exactly on whole numbers, and else within KernelBench's 1e-2."""
    random = np.random.default_rng(seed)

    def draw(*sizes: int) -> Array:
        if whole_numbers:
            levels = random.integers(1, 17, sizes) * random.choice([-1, 1], sizes)
            return np.asarray(levels, np.float32)
        return random.random(sizes, np.float32)

    filters = shape.filters * shape.groups
    x = draw(shape.batch, shape.channels * shape.groups, shape.height, shape.width)
    weight = draw(filters, shape.channels, *shape.kernel)
    if shape.channels_last:
        x = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
    given = {**vars(shape), "bias": draw(filters) if shape.bias else None}
    options = {name: given[name] for name in list(inspect.signature(kernel).parameters)[2:]}
    theirs = {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    expected = torch.conv2d(torch.tensor(x), torch.tensor(weight), **theirs).numpy()
    actual, tolerance = kernel(x, weight, **options), 0 if whole_numbers else 1e-2
    return actual.shape == expected.shape and np.allclose(actual, expected, tolerance, tolerance)


def shapes_for(kernel: Kernel) -> Any:
    """Tuned by someone who knows the tile sizes. One size is long, so that a case is cheap."""
    takes, integers = inspect.signature(kernel).parameters, strategies.integers
    sizes = ["batch", "channels", "filters", "height", "width", *["groups"] * ("groups" in takes)]
    edges = strategies.sampled_from([tile + step for tile in TILES for step in (-1, 0, 1)])

    def pairs(least: int, most: int) -> Any:
        return strategies.tuples(integers(least, most), integers(least, most))

    options = {"stride": pairs(1, 3), "padding": pairs(0, 3), "dilation": pairs(1, 3)}
    options["bias"] = strategies.booleans()
    small = strategies.builds(
        Shape,
        kernel=pairs(1, 4),
        channels_last=strategies.booleans(),
        **{name: integers(1, 4) for name in sizes},
        **{name: values for name, values in options.items() if name in takes},
    )

    def stretch(shape: Shape, long: str, size: Any) -> Shape:
        shape = replace(shape, **{long: size})
        # The height and width were drawn for the output, so that its tiles are straddled.
        axes = zip((shape.height, shape.width), shape.kernel, shape.stride, shape.dilation)
        spans = [(out - 1) * step + (taps - 1) * gap + 1 for out, taps, step, gap in axes]
        height, width = (max(1, span - 2 * pad) for span, pad in zip(spans, shape.padding))
        return replace(shape, height=height, width=width)

    return strategies.builds(
        stretch, small, strategies.sampled_from(sizes), integers(1, 300) | edges
    )


def caught_by_allclose(kernel: Kernel) -> bool:
    return not all(agrees(kernel, USUAL, seed, whole_numbers=False) for seed in range(5))


def caught_by_hypothesis(kernel: Kernel) -> bool:
    def holds(shape: Shape) -> None:
        assert agrees(kernel, shape)

    phases = hypothesis.Phase
    settings = hypothesis.settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        phases=[phases.generate, phases.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        settings(hypothesis.given(shapes_for(kernel))(holds))()
    except AssertionError:
        return True
    return False
