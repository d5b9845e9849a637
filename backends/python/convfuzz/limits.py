"""What an API cannot express, stated once as trait patterns.

A variant's limits give both its `avoid` hints and its `inexpressible` answers, so the two agree.
"""

from __future__ import annotations

from collections.abc import Iterable

from convfuzz.backend import Refusal
from convfuzz.problem import Problem

_DTYPES = ("f32", "f16", "bf16", "qint8", "quint8", "qint16", "qint8_dynamic")
# The name of every trait, which the driver sends as it opens each process.
VOCABULARY: set[str] = set()


class Limit:
    """Cases that match any of `patterns`, such as "transposed !rank=2", cannot be expressed."""

    def __init__(self, reason: str, *patterns: str) -> None:
        self.reason = reason
        self.patterns = [pattern.split() for pattern in patterns]


def only_dtypes(reason: str, *dtypes: str) -> Limit:
    return Limit(reason, *(f"dtype={dtype}" for dtype in _DTYPES if dtype not in dtypes))


def avoid(limits: Iterable[Limit], *hints: str) -> list[list[str]]:
    """The patterns of `limits`, and of `hints`: cases that the library itself declines."""
    return [pattern for limit in (*limits, Limit("", *hints)) for pattern in limit.patterns]


def enforce(limits: Iterable[Limit], problem: Problem) -> None:
    for limit in limits:
        for pattern in limit.patterns:
            # A list, so that a misspelt term shows even after one that does not hold.
            if all([_holds(term, problem) for term in pattern]):  # noqa: C419
                raise Refusal("inexpressible", limit.reason)


def traits(problem: Problem) -> dict[str, bool]:
    """Whether the case has each trait of `convfuzz traits`, by its name."""
    return {name: name in problem.traits for name in VOCABULARY}


def _holds(term: str, problem: Problem) -> bool:
    name = term.lstrip("!")
    if name not in VOCABULARY:
        raise Refusal("harness_error", f'"{name}" is not a trait; `convfuzz traits` lists them')
    return (name in problem.traits) != term.startswith("!")
