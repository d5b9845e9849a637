"""What a user says about a function beyond its signature, as values and as a worker's flags."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argparse

# Set in a worker, where importing a script must not start the `check` at its end again.
IN_WORKER = "CONVFUZZ_IN_WORKER"

GRADIENTS = ("input", "weight", "bias")
CHOICES: dict[str, tuple[object, ...]] = {
    "op": ("conv", "conv_transpose"),
    "rank": (1, 2, 3),
    "arrays": ("numpy", "torch", "jax"),
    "dtypes": ("f32", "f16", "bf16"),
    "arithmetic": ("tf32", "winograd", "fft"),
    "gradients": GRADIENTS,
}


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the function's name and signature."""

    op: str | None = None
    rank: int | None = None
    arrays: str | None = None
    device: str | None = None
    arithmetic: str | None = None
    dtypes: tuple[str, ...] = ("f32",)
    gradients: tuple[str, ...] = ()
    # Unlike the command's options of these names, they also bind shrinking: what a function does
    # with a case that it was never meant for explains nothing.
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.dtypes:
            raise ValueError("dtypes is empty, which leaves nothing to check")
        for name, choices in CHOICES.items():
            for value in self._values(name):
                if value not in choices:
                    listed = ", ".join(map(repr, choices))
                    raise ValueError(f"{name} is {value!r}; choose from {listed}")

    @property
    def aims(self) -> list[str]:
        """The terms that every case must meet."""
        return [term for terms in self.only for term in terms.split(",")]

    def features(self) -> list[str]:
        """The kinds of case that a function gets only if they are asked for, or aimed at."""

        def is_aimed_at(*prefixes: str) -> bool:
            return any(term.startswith(prefixes) for term in self.aims)

        gradients = self.gradients or GRADIENTS * is_aimed_at("gradient", "output_gradient")
        features = [f"gradient={name}" for name in gradients]
        if gradients:  # Autograd makes such views itself, as in `y.sum().backward()`.
            features.append("output_gradient_view")
        if is_aimed_at("special"):
            features.append("special_values")
        if is_aimed_at("view", "input_view", "weight_view"):
            features += ["input_view", "weight_view"]
        return features

    @property
    def differentiates(self) -> bool:
        return any(feature.startswith("gradient=") for feature in self.features())

    def _values(self, name: str) -> tuple[object, ...]:
        value = getattr(self, name)
        return value if isinstance(value, tuple) else () if value is None else (value,)

    def flags(self) -> list[str]:
        return [f"--{f.name}={value}" for f in fields(self) for value in self._values(f.name)]

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--op", choices=CHOICES["op"], help="default: from the name")
        parser.add_argument("--rank", type=int, choices=CHOICES["rank"], help="likewise")
        parser.add_argument("--arrays", choices=CHOICES["arrays"], help="default: as annotated")
        parser.add_argument("--device", help="as the framework spells it, such as cuda:1")
        parser.add_argument("--arithmetic", choices=CHOICES["arithmetic"])
        parser.add_argument("--dtypes", action="append", metavar="TYPE,...", help="default: f32")
        parser.add_argument(
            "--gradients", action="append", metavar="NAME,...", help="of input, weight and bias"
        )
        for name, meaning in (("only", "without all"), ("skip", "with all")):
            text = f"never call it on a case {meaning} of these"
            parser.add_argument(f"--{name}", action="append", metavar="TRAIT,...", help=text)

    @classmethod
    def from_flags(cls, flags: argparse.Namespace) -> Settings:
        values = {f.name: getattr(flags, f.name) for f in fields(cls)}
        for name, default in (("dtypes", ["f32"]), ("gradients", [])):
            values[name] = tuple(one for text in values[name] or default for one in text.split(","))
        return cls(**{**values, "only": tuple(flags.only or ()), "skip": tuple(flags.skip or ())})
