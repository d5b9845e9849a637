"""What the backend needs of the thing under test, be it a function or a module class."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable

from convfuzz.function.arrays import Arrays
from convfuzz.function.listing import Listing
from convfuzz.function.settings import Settings
from convfuzz.function.target import Target
from convfuzz.limits import Limit
from convfuzz.problem import Problem


@dataclass(frozen=True)
class Instance:
    """The subject with one case's weights."""

    weights: dict[str, Any]  # The arrays for "weight" and any "bias".
    # Takes an input's index, and `weights` with the "input". JAX puts tracers in their place.
    call: Callable[[int, Mapping[str, Any]], Any]
    verify: Callable[[], None]  # Raises a `Refusal` if the weights have changed.


@dataclass(frozen=True)
class Source:
    """An `Instance` in a listing."""

    calls: list[str]  # For each input, which is named `x`.
    weights: dict[str, str]  # An expression for each of `Instance.weights`.


class Subject(abc.ABC):
    target: Target
    settings: Settings  # With the op, the rank and the arrays decided.
    limits: Sequence[Limit]
    hints: Sequence[str]  # Trait patterns of cases that it can seldom express.

    @abc.abstractmethod
    def build(self, problem: Problem, arrays: Arrays) -> Instance:
        """Raises a `Refusal`, or whatever the user's code does."""

    @abc.abstractmethod
    def write(self, problem: Problem, listing: Listing) -> Source:
        """Adds what `build` does to the listing."""
