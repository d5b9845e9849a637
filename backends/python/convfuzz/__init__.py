"""Checks a convolution function or a model, and puts libraries behind the protocol.

See docs/functions.md, docs/models.md and docs/backends/own.md. Nothing is imported until it is
used, so that `convfuzz.worker` can report a missing numpy.
"""

from __future__ import annotations

TYPE_CHECKING = False  # Importing `typing` for this would take longer than all the rest.
if TYPE_CHECKING:
    from convfuzz.function.check import check
    from convfuzz.model.check import check_model

__all__ = ["check", "check_model"]
_HOMES = {"check": "convfuzz.function.check", "check_model": "convfuzz.model.check"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(_HOMES[name], fromlist=[name]), name)
