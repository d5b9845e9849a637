"""Tests the faulty kernels in three ways, and prints a line of JSON for each kernel.

It needs the `current` environment: `python -m benchmarks.contenders [KERNEL...]`.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import hypothesis
import numpy as np
import torch
from hypothesis import strategies

import convfuzz
from benchmarks.faulty_kernels import FAULTS, Array, Fault, Kernel, Pair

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


def with_hypothesis(kernel: Kernel) -> float | None:
    """The seconds to a shrunk failure."""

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
    start = time.perf_counter()
    try:
        settings(hypothesis.given(shapes_for(kernel))(holds))()
    except AssertionError:
        return time.perf_counter() - start
    return None


def with_convfuzz(fault: Fault) -> dict[str, Any]:
    start = time.perf_counter()
    with contextlib.suppress(AssertionError):
        convfuzz.check(fault.kernel, rank=2, out="run")
    seconds = time.perf_counter() - start
    findings = json.loads(Path("run/results.json").read_text())["findings"]
    if not findings:
        return {"convfuzz": None, "trigger": [], "named": False}
    trigger = findings[0]["trigger"]
    named = fault.is_named_by(trigger, findings[0]["instead"])
    return {"convfuzz": seconds, "trigger": trigger, "named": named}


def has_its_condition(fault: Fault) -> bool:
    return agrees(fault.kernel, Shape(**fault.passes)) and not agrees(
        fault.kernel, Shape(**fault.fails)
    )


def measure(name: str) -> dict[str, Any]:
    fault = FAULTS[name]
    if not has_its_condition(fault):
        raise SystemExit(f"{name} does not fail and pass where it is said to")
    draws = (agrees(fault.kernel, USUAL, seed, whole_numbers=False) for seed in range(5))
    others = {"allclose": not all(draws), "hypothesis": with_hypothesis(fault.kernel)}
    return {"kernel": name, **with_convfuzz(fault), **others}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(FAULTS):
        raise SystemExit(f"no kernel is called {min(unknown)}; choose from {', '.join(FAULTS)}")
    torch.set_num_threads(1)
    for name in sys.argv[1:] or FAULTS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)  # Where nothing is kept to be replayed.
            print(json.dumps(measure(name)), flush=True)


if __name__ == "__main__":
    main()
