"""The frames of the worker protocol: a JSON header and a binary payload."""

from __future__ import annotations

import json
import os
import struct
import sys
from typing import Any, BinaryIO

PROTOCOL = 1

Json = dict[str, Any]

_MAGIC = b"CVFZ"
_PREFIX = struct.Struct("<4sIQ")


class Channel:
    """One end of a conversation in frames."""

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source = source
        self._sink = sink

    @classmethod
    def take_standard_streams(cls) -> Channel:
        """Keeps standard input and output for frames; what a library prints goes to stderr."""
        channel = cls(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        sys.stdout.flush()
        return channel

    def receive(self) -> tuple[Json, bytes] | None:
        """Returns the next header and payload, or None once the other side has hung up."""
        if not (first := self._source.read(1)):
            return None
        magic, header_size, payload_size = _PREFIX.unpack(first + self._read(_PREFIX.size - 1))
        if magic != _MAGIC:
            raise ValueError("the input is not a convfuzz frame; convfuzz starts workers itself")
        return json.loads(self._read(header_size)), self._read(payload_size)

    def send(self, header: Json, payload: bytes = b"") -> None:
        text = json.dumps(header, allow_nan=False).encode()
        self._sink.write(_PREFIX.pack(_MAGIC, len(text), len(payload)) + text)
        self._sink.write(payload)
        self._sink.flush()

    def close(self) -> None:
        self._source.close()
        self._sink.close()

    def _read(self, size: int) -> bytes:
        data = self._source.read(size)
        if len(data) < size:
            raise EOFError("the input ended inside a frame")
        return data
