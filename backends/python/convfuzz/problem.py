"""A case with its geometry resolved and its tensors filled: all that a backend needs to run it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from convfuzz.frames import Json
from convfuzz.tensor import Array, Tensor

BATCH_NORM_EPSILON = 2**-10
# The names of the pad modes in NumPy, which JAX and ONNX share.
NUMPY_PAD_MODES = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


class Axis(NamedTuple):
    input: int  # After the pad operators.
    kernel: int
    stride: int
    dilation: int
    pad_begin: int
    pad_end: int
    output_padding: int
    output: int  # 0 when the convolution is impossible.


@dataclass(frozen=True)
class Geometry:
    """One convolution on one input shape."""

    in_channels: int
    out_channels: int
    groups: int
    axes: tuple[Axis, ...]

    @classmethod
    def decode(cls, header: Json) -> Geometry:
        axes = tuple(Axis(*axis) for axis in header["axes"])
        return cls(header["in_channels"], header["out_channels"], header["groups"], axes)

    def each(self, field: str) -> list[int]:
        """One field of every axis, as in `each("stride")`."""
        return [getattr(axis, field) for axis in self.axes]

    @property
    def possible(self) -> bool:
        return all(axis.output > 0 for axis in self.axes)


@dataclass(frozen=True)
class Pad:
    """A pad operator before the convolution."""

    mode: str
    padding: list[list[int]]  # Before and after, for each spatial axis.


@dataclass(frozen=True)
class Step:
    """An operator after the convolution."""

    op: str
    operands: list[Tensor]
    bounds: tuple[float, float] | None = None  # For an activation that only clamps.
    conv: Geometry | None = None  # A second convolution, on the first input.
    fields: Json = field(default_factory=dict)  # As spelled, such as a leaky_relu's "slope".


@dataclass(frozen=True)
class Output:
    """The type of every output, and of every value stored between operators."""

    dtype: str
    scale: float = 1.0
    zero_point: int = 0


@dataclass(frozen=True)
class Problem:
    case: Json  # As spelled, with defaults left out.
    geometries: list[Geometry]  # One per input.
    inputs: list[Tensor]
    weight: Tensor
    bias: Tensor | None
    before: list[Pad]
    then: list[Step]
    output: Output
    traits: frozenset[str] = frozenset()  # Those of `convfuzz traits` that the case has.
    # With `gradients`, for each input: the gradient of a loss with respect to its result.
    output_gradients: list[Tensor] = field(default_factory=list)
    from_model: bool = False  # It is a user's layer, so naming its exact kernel is worth some time.
    shows: str = "anything"  # In an export, what the program must show. See docs/protocol.md.

    @classmethod
    def decode(cls, header: Json, payload: bytes) -> Problem:
        case, output = header["case"], header["output"]
        later_convs = iter(header["graphs"][0].get("later_convs", ()))

        def step(index: int, spelled: str | Json) -> Step:
            fields: Json = {"op": spelled} if isinstance(spelled, str) else spelled
            op = fields["op"]
            operands = [Tensor.decode(tensor, payload) for tensor in header["operands"][index]]
            bounds = {"relu": (0.0, float("inf")), "relu6": (0.0, 6.0)}.get(op)
            if op == "clamp":
                bounds = (float(fields["min"]), float(fields["max"]))
            conv = Geometry.decode(next(later_convs)) if op == "conv" else None
            return Step(op, operands, bounds, conv, fields)

        return cls(
            case,
            [Geometry.decode(graph["conv"]) for graph in header["graphs"]],
            [Tensor.decode(tensor, payload) for tensor in header["inputs"]],
            Tensor.decode(header["weight"], payload),
            Tensor.decode(header["bias"], payload) if header.get("bias") else None,
            [Pad(pad["mode"], pad["padding"]) for pad in case.get("before", ())],
            [step(index, spelled) for index, spelled in enumerate(case.get("then", ()))],
            Output(
                output["dtype"],
                float(np.float32((output.get("scales") or [1])[0])),
                output.get("zero_point", 0),
            ),
            frozenset(header.get("traits", ())),
            [Tensor.decode(tensor, payload) for tensor in header.get("output_gradients", ())],
            header.get("from_model", False),
            header.get("shows", "anything"),
        )

    @property
    def conv(self) -> Geometry:
        """The geometry on the first input. Sizes and paddings may differ on the others."""
        return self.geometries[0]

    @property
    def convs(self) -> list[Geometry]:
        """`conv`, then the geometry of each `conv` step."""
        return [self.conv, *(step.conv for step in self.then if step.conv)]

    @property
    def rank(self) -> int:
        return len(self.conv.axes)

    @property
    def transposed(self) -> bool:
        return self.case.get("op") == "conv_transpose"

    @property
    def dtype(self) -> str:
        return str(self.case.get("dtype", "f32"))

    @property
    def per_channel(self) -> bool:
        """With one output channel, only the case can tell."""
        spelled = self.case.get("quantization", {}).get("per_channel", False)
        return bool(spelled) or len(self.weight.scales) > 1

    @property
    def possible(self) -> bool:
        return all(conv.possible for conv in self.geometries)

    @property
    def gradients(self) -> list[str]:
        """Those that a run gives after its outputs, in that order."""
        wanted = self.case.get("gradients", ())
        return [name for name in ("input", "weight", "bias") if name in wanted]

    @property
    def invalid(self) -> Json:
        """What to give the library in place of the case's arguments.

        The tensors already have the shapes that it names.
        """
        return dict(self.case.get("invalid", {}))

    def amounts(self, argument: str, field: str = "") -> list[int]:
        """`field` of each axis, by default `argument`, or what an invalid case has in its place."""
        value = self.invalid.get(argument, self.conv.each(field or argument))
        return value if isinstance(value, list) else [value] * self.rank

    @property
    def layout(self) -> Json:
        """The case's layout as an object, which is empty if the backend may choose."""
        layout = self.case.get("layout", {})
        return {"order": layout} if isinstance(layout, str) else dict(layout)

    def real_weight(self) -> Array:
        """The float32 numbers that the weight stands for."""
        if not self.transposed:
            return self.weight.real()
        rows, group_out = self.weight.values.shape[:2]
        group = np.arange(rows) // (rows // self.conv.groups)
        channels = group[:, None] * group_out + np.arange(group_out)
        return self.weight.real(channels.reshape(rows, group_out, *[1] * self.rank))


@dataclass(frozen=True)
class Expected:
    """The inclusive range of right numbers for one output, in codes if its type has them.

    Its ends are NaN where no number is right. A NaN is right where `values` has one.
    """

    low: Array
    high: Array
    values: Array
    observed: Array | None = None  # What the backend gave, if this is the output that was wrong.
    in_codes: bool = False

    @classmethod
    def decode(cls, header: Json, payload: bytes) -> Expected:
        count = int(np.prod(header["shape"]))
        arrays = {
            key: np.frombuffer(payload, np.float64, count, header[key]).reshape(header["shape"])
            for key in ("low", "high", "values", "observed")
            if key in header
        }
        return cls(**arrays, in_codes=header["dtype"].startswith(("q", "int")))

    def admits(self, actual: Array | float) -> Array:
        """NaN is right where it is expected, and where a sum may overflow both ways."""
        may_be_nan = np.isnan(self.values) | ((self.low == -np.inf) & (self.high == np.inf))
        return np.where(np.isnan(actual), may_be_nan, (self.low <= actual) & (actual <= self.high))
