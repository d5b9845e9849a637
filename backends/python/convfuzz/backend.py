"""The plug-in boundary: what a Python adapter implements.

An adapter translates and nothing more. It hands over each spelling that its API has, lets the
library decide what it supports, and never repairs a result.
"""

from __future__ import annotations

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Literal

from convfuzz.problem import Expected, Problem
from convfuzz.tensor import Array, Tensor

Options = dict[str, str]
Status = Literal["inexpressible", "declined", "failed", "memory", "contract", "harness_error"]


@dataclass(frozen=True)
class Numerics:
    """How a backend may differ from exact arithmetic; docs/numerics.md explains each field."""

    accumulator: str | None = None
    rounds_either_way: bool = False
    winograd_growth: float = 0
    requantization_bits: int = 24
    rounds_twice: bool = False
    narrow_int8: bool = False
    dynamic_levels: int = 255
    deterministic: bool = True
    source: str = ""  # Where upstream documents or implements each departure.
    # With `narrow_int8`: False if pairs of products saturate, True if weights are halved instead,
    # and None if either may happen.
    halves_weights: bool | None = None
    counts_from_lowest: bool = False
    clamp_drops_nan: bool = False
    spreads_special: bool = False
    operand_bits: int = 0
    inexact_scales: bool = False
    slope_error: float = 0

    def also(self, source: str, **departures: Any) -> Numerics:
        """With more departures, and their source after those that it has."""
        return replace(self, source="; ".join(filter(None, [self.source, source])), **departures)


@dataclass(frozen=True)
class Variant:
    options: str = ""  # As in "engine=x86,api=direct".
    process: str = ""  # Variants that differ here never share a process.
    numerics: Numerics = Numerics()
    avoid: Sequence[Sequence[str]] = ()  # Trait patterns that it is expected not to run.
    lowering_only: bool = False  # It checks lowering, and runs nothing on the backend under test.


@dataclass(frozen=True)
class Description:
    name: str
    version: str  # Of the library under test.
    variants: Sequence[Variant] = (Variant(),)
    settings: Sequence[str] = ()  # Option keys that a user may add to any variant.
    device: str = ""
    unavailable: str = ""  # Why the backend cannot run here, and how to mend that.
    batch: int = 1  # How many problems `Backend.prepare_batch` should get.
    timeout_seconds: float = 10
    # The traits, of those that `convfuzz traits` marks as features, that the adapter understands.
    # It is never given a case that has another.
    features: Sequence[str] = ()
    loads_onnx: bool = False  # It implements `Backend.run_model`.


@dataclass(frozen=True)
class Path:
    """The code that a library chose. Findings are grouped, and shrunk, within one family."""

    name: str
    family: str


@dataclass(frozen=True)
class Grid:
    """The values to which a framework rounds one tensor."""

    scales: Sequence[float]
    zero_point: int
    min: int
    max: int


@dataclass
class StepGrids:
    input: Grid | None = None
    operand: Grid | None = None


@dataclass
class Quantization:
    """Where a framework that chooses its own scales rounds. None means that it does not."""

    input: Grid | None = None
    weight: Grid | None = None
    output: Grid | None = None
    steps: list[StepGrids] = field(default_factory=list)


class Refusal(Exception):  # noqa: N818 - an expected outcome, not an error.
    """Raised in place of a result. Equal reasons are counted together, so leave sizes out."""

    def __init__(
        self, status: Status, reason: str, stage: str | None = None, path: Path | None = None
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.stage = stage
        self.path = path


# Says what the worker is about to do, as a stage and a path, so that even a crash has both.
Progress = Callable[[str, Path], None]


class Operator(abc.ABC):
    """A prepared operator. It keeps its packed weights from one input to the next."""

    path: Path | None = None
    # False if the convolution runs elsewhere than the backend under test, or in another type.
    delegated: bool = True
    numerics: Numerics | None = None  # Where this path's differ from the variant's.
    quantization: Quantization | None = None

    @abc.abstractmethod
    def run(self, index: int) -> Sequence[Array | Tensor]:
        """Runs `problem.inputs[index]`.

        Returns the result, each second consumer's value, and each of `problem.gradients`.
        """


@dataclass(frozen=True)
class Reproducer:
    """A program that shows a case on the library's public API, without convfuzz."""

    files: dict[str, bytes]
    command: str
    notes: str = ""


@dataclass(frozen=True)
class WholeModel:
    content: bytes
    feeds: dict[str, Array]
    outputs: list[str]


@dataclass(frozen=True)
class ModelRun:
    outputs: Sequence[Array]
    implementations: Sequence[str] = ()  # Of its convolutions, as their paths would be named.


class Backend(abc.ABC):
    """Any exception but a `Refusal` counts as the adapter's fault, never the library's."""

    @abc.abstractmethod
    def describe(self, options: Options) -> Description:
        """`options` are those that the user gave. It need not be called before `prepare`."""

    @abc.abstractmethod
    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        """Builds the operator, or raises a `Refusal`."""

    def prepare_batch(
        self, problems: Sequence[Problem], variant: Options, progress: Progress
    ) -> dict[int, Operator]:
        """Operators for the problems, by index, that are cheaper to prepare together.

        Every problem that is left out goes to `prepare`.
        """
        return {}

    @staticmethod  # noqa: B027 - most need none.
    def warm_up(variant: Options) -> None:
        """Loads what the variant's first case would, in the process that workers are copies of.

        It must start no thread.
        """

    def run_model(self, model: WholeModel, variant: Options) -> ModelRun:
        """Runs a user's ONNX model as it is, or raises a `Refusal`."""
        raise NotImplementedError

    def export(
        self, problem: Problem, variant: Options, expected: Sequence[Sequence[Expected]]
    ) -> Reproducer | None:
        """`expected` has the outputs of each input, and is empty for an impossible case."""
        return None
