"""Serves `convfuzz check`, which starts it: `python -m convfuzz.model`."""

from __future__ import annotations

import os
import sys
import traceback
import warnings
from pathlib import Path

from convfuzz.frames import Channel, Json


def _serve(channel: Channel) -> None:
    from convfuzz.model.onnx_file import BadModelError
    from convfuzz.model.onnx_model import OnnxModel

    model: OnnxModel
    while frame := channel.receive():
        request, payload = frame
        kind, attached = request["request"], b""
        reply: Json = {}
        try:
            if kind == "read":
                path = Path(request["path"])
                model = OnnxModel(path, request["inputs"], request["dims"])
                reply = {"seconds": model.seconds}
            elif kind == "cut":
                model.cut(Path(request["folder"]), request.get("failure"))
            elif kind == "whole":
                reply, attached = model.request()
            elif kind == "compare":
                reply["verdict"], reply["reason"] = model.compare(payload, request["errors"])
        except BadModelError as error:
            reply = {"bad_input": f"{path}: {error}"}
        except Exception as error:
            # ONNX's own code raises nearly anything on a malformed model.
            if kind in ("read", "cut") and not isinstance(error, OSError):
                reply = {"bad_input": f"{path}: it cannot be read: {type(error).__name__}: {error}"}
            else:
                reply = {"error": traceback.format_exc()}
        channel.send(reply, attached)


def main() -> None:
    channel = Channel.take_standard_streams()
    warnings.simplefilter("ignore")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        _serve(channel)
    except ImportError as error:
        remedy = f"run `{sys.executable} -m pip install onnx onnxruntime`, or give --python"
        while channel.receive():
            channel.send({"error": f"a model cannot be read: {error}; {remedy}"})


if __name__ == "__main__":
    main()
