"""Reads what a function or constructor takes, and gives it a case's values by name."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Callable

from convfuzz.backend import Refusal
from convfuzz.function.settings import Settings
from convfuzz.function.target import innermost
from convfuzz.limits import Limit
from convfuzz.problem import Geometry

Parameter = inspect.Parameter

# For each argument of `torch.nn.functional`, the trait of a case that needs it.
NEEDED_BY = {
    "bias": "bias",
    "stride": "strided",
    "padding": "padded",
    "output_padding": "output_padded",
    "dilation": "dilated",
    "groups": "grouped",
}
# The cases in which an argument may differ between axes.
_UNEVEN = {
    "kernel_size": ["kernel_nonsquare"],
    "stride": ["stride_nonsquare"],
    "padding": ["pad_nonsquare"],
    "dilation": ["dilation_nonsquare"],
}
_ONE_AXIS = re.compile(r"(kernel|stride|padding|output_padding|dilation)(?:_size)?_([dhw])[a-z]*")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def values_of(conv: Geometry) -> dict[str, Any]:
    """A convolution in the words of `torch.nn`, but for its bias."""
    fields = {"kernel_size": "kernel", "padding": "pad_begin"}
    per_axis = ("kernel_size", "stride", "padding", "output_padding", "dilation")
    return {
        "in_channels": conv.in_channels,
        "out_channels": conv.out_channels,
        **{name: tuple(conv.each(fields.get(name, name))) for name in per_axis},
        "groups": conv.groups,
    }


def meaning_of(name: str) -> tuple[str, int | None]:
    """The argument that a parameter holds, and its axis if it is one like `stride_h`."""
    match = _ONE_AXIS.fullmatch(name)
    if not match or name.rpartition("_")[2] not in ("d", "h", "w", "depth", "height", "width"):
        return name, None
    return "kernel_size" if match[1] == "kernel" else match[1], "dhw".index(match[2]) - 3


@dataclass(frozen=True)
class Arguments:
    positional: list[Any] = field(default_factory=list)
    named: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Signature:
    """The parameters that a case fills."""

    parameters: dict[str, Parameter]
    plain_ints: frozenset[str]

    @classmethod
    def of(cls, name: str, parameters: Iterable[Parameter], known: list[str]) -> Signature:
        """`**kwargs` takes all that is `known`."""
        taken: dict[str, Parameter] = {}
        for parameter in parameters:
            if parameter.kind == Parameter.VAR_KEYWORD:
                given = {meaning_of(key)[0] for key in taken}
                rest = (key for key in known if key not in given)
                taken.update({key: Parameter(key, Parameter.KEYWORD_ONLY) for key in rest})
            elif parameter.kind == Parameter.VAR_POSITIONAL:
                continue
            elif meaning_of(parameter.name)[0] in known:
                taken[parameter.name] = parameter
            elif (
                parameter.default is Parameter.empty or parameter.kind == Parameter.POSITIONAL_ONLY
            ):
                raise TypeError(
                    f'{name} needs "{parameter.name}", which is none of {", ".join(known)}; '
                    "rename it, or give it a default and let it be passed by name"
                )
        return cls(taken, frozenset(k for k, p in taken.items() if p.annotation in (int, "int")))

    def takes(self, argument: str) -> bool:
        return any(meaning_of(name)[0] == argument for name in self.parameters)

    def limits(self) -> list[Limit]:
        lacking = (name for name in NEEDED_BY if not self.takes(name))
        return [Limit(f"it has no parameter {name}", NEEDED_BY[name]) for name in lacking]

    def hints(self, rank: int) -> list[str]:
        ints = sorted(self.plain_ints) if rank > 1 else []
        return [pattern for name in ints for pattern in _UNEVEN.get(name, [])]

    def bind(self, values: Mapping[str, Any], one: Callable[[str, Any], int]) -> Arguments:
        """`one` makes a plain int of an argument's tuple."""
        arguments = Arguments()
        for name, parameter in self.parameters.items():
            argument, axis = meaning_of(name)
            value = values[argument]
            if axis is not None:
                value = value[axis]
            elif name in self.plain_ints and isinstance(value, tuple):
                value = one(name, value)
            if parameter.kind == Parameter.POSITIONAL_ONLY:
                arguments.positional.append(value)
            else:
                arguments.named[name] = value
        return arguments


def on_every_axis(name: str, values: tuple[int, ...]) -> int:
    if len(set(values)) > 1:
        raise Refusal("inexpressible", f"its {name} is one int for every axis")
    return values[0]


def parameters_of(name: str, value: Any) -> list[Parameter]:
    try:
        return list(inspect.signature(value).parameters.values())
    except ValueError:
        if getattr(value, "__module__", "").partition(".")[0] != "torch":
            raise TypeError(
                f"{name} has no signature that Python can read; wrap it in a function that has"
            ) from None
    # PyTorch's own convolutions are built-ins.
    return [
        Parameter("input", Parameter.POSITIONAL_ONLY, annotation="torch.Tensor"),
        Parameter("weight", Parameter.POSITIONAL_ONLY),
        Parameter("rest", Parameter.VAR_KEYWORD),
    ]


def split_arrays(name: str, parameters: list[Parameter]) -> tuple[Parameter, list[Parameter]]:
    """A function's first parameter, and those after its input and weight."""
    for index, parameter in enumerate(parameters[:2]):
        if parameter.kind == Parameter.VAR_POSITIONAL:
            return parameters[0], parameters[index:]
        if parameter.kind in (*_VARIADIC, Parameter.KEYWORD_ONLY):
            break
    else:
        if len(parameters) >= 2:
            return parameters[0], parameters[2:]
    raise TypeError(
        f"{name} must take an input and a weight as its first two arguments; "
        "for a module, pass its class"
    )


def arrays_named_by(annotation: Any, owner: Any) -> str:
    if isinstance(annotation, str):
        names = getattr(inspect.unwrap(innermost(owner)), "__globals__", {})
        with contextlib.suppress(Exception):  # It may name what only a type checker imports.
            annotation = eval(annotation, dict(names))
    text = f"{getattr(annotation, '__module__', '')} {annotation}"
    if re.search(r"\b(torch|Tensor)\b", text):
        return "torch"
    return "jax" if re.search(r"\b(jax|jaxlib|jnp)\b", text) else "numpy"


def with_op_and_rank(settings: Settings, names: list[str]) -> Settings:
    """Completes `settings` from a name, or from those of a class and its bases."""
    text = " ".join(reversed(names)).lower()
    ranks = re.findall(r"(?<!\d)([123])d", text)
    if not settings.rank and not ranks:
        raise TypeError(f"{names[0]} does not end in 1d, 2d or 3d, so give its rank, as in rank=2")
    op = settings.op or ("conv_transpose" if "transpose" in text else "conv")
    return replace(settings, op=op, rank=settings.rank or int(ranks[-1]))


def argument_names(settings: Settings) -> list[str]:
    return [n for n in NEEDED_BY if n != "output_padding" or settings.op == "conv_transpose"]
