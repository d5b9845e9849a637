"""What an API cannot express, stated once as trait patterns.

A variant's limits give both its `avoid` hints and its `inexpressible` answers, so the two agree.
"""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Iterable, Sequence

from convfuzz.backend import Refusal
from convfuzz.problem import Problem

_DTYPES = ("f32", "f16", "bf16", "qint8", "quint8", "qint16", "qint8_dynamic")
_LIVE: weakref.WeakSet[Limit] = weakref.WeakSet()


class Limit:
    """Cases that match any of `patterns`, such as "transposed !rank=2", cannot be expressed."""

    def __init__(self, reason: str, *patterns: str) -> None:
        self.reason = reason
        self.patterns = [pattern.split() for pattern in patterns]
        _LIVE.add(self)


def only_dtypes(reason: str, *dtypes: str) -> Limit:
    return Limit(reason, *(f"dtype={dtype}" for dtype in _DTYPES if dtype not in dtypes))


def avoid(limits: Iterable[Limit], *hints: str) -> list[list[str]]:
    """The patterns of `limits`, and of `hints`: cases that the library itself declines."""
    return [pattern for limit in (*limits, Limit("", *hints)) for pattern in limit.patterns]


def enforce(limits: Iterable[Limit], problem: Problem) -> None:
    for limit in limits:
        for pattern in limit.patterns:
            if all(
                (term.lstrip("!") in problem.traits) != term.startswith("!") for term in pattern
            ):
                raise Refusal("inexpressible", limit.reason)


def traits(problem: Problem) -> dict[str, bool]:
    """Whether the case has each trait of `convfuzz traits`, by its name."""
    return defaultdict(bool, dict.fromkeys(problem.traits, True))


def spelling_checks(patterns: Iterable[Sequence[str]]) -> list[list[str]]:
    """Patterns that match no case, and name each trait that a limit names and `patterns` do not.

    Only convfuzz knows every trait, and it rejects a hint that names another. So as hints, these
    keep a misspelt limit from silently matching nothing.
    """
    hinted = {term.lstrip("!") for pattern in patterns for term in pattern}
    named = {term.lstrip("!") for limit in _LIVE for pattern in limit.patterns for term in pattern}
    return [[name, f"!{name}"] for name in sorted(named - hinted)]
