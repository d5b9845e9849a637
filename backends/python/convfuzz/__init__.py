"""Checks a convolution function with `convfuzz.check`, and puts libraries behind the protocol.

See docs/functions.md and docs/backends/own.md. Nothing is imported until it is used, so that
`convfuzz.worker` can report a missing numpy.
"""

from __future__ import annotations

TYPE_CHECKING = False  # Importing `typing` for this would take longer than all the rest.
if TYPE_CHECKING:
    from convfuzz.function.check import check

__all__ = ["check"]


def __getattr__(name: str) -> object:
    if name != "check":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from convfuzz.function.check import check

    return check
