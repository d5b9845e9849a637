"""`convfuzz.check_model`: runs `convfuzz check` on a PyTorch module's layers."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from convfuzz.command import run_command
from convfuzz.frames import Json
from convfuzz.model.folder import write_layers

_ERRORS = {1: AssertionError, 2: ValueError}


def check_model(
    model: Any,
    inputs: Any,
    *,
    backend: str | Iterable[str] = "pytorch",
    known: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Json:
    """Checks each convolution of a `torch.nn.Module`, on its own weights and on exact data.

    Args:
        model: the module. It runs once, in inference mode, and is left as it was.
        inputs: a tensor, a tuple of its arguments, or a dict of its keyword arguments.
        backend: one or several, as `--backend` takes them.
        known: a known-issue file.
        out: a folder for the results and the report.

    Returns:
        The run's `results.json`. Its summary is printed.

    Raises:
        AssertionError: if a layer is wrong, with its name and its minimal case.
        RuntimeError: if a convolution went unchecked, or convfuzz could not do its job.
        TypeError, ValueError: if the model or an argument cannot be used.
    """
    __tracebackhide__ = True  # pytest then points at the caller.
    if not hasattr(model, "named_modules"):
        raise TypeError("check_model takes a torch.nn.Module; for a file, run `convfuzz check`")
    from convfuzz.model.torch_capture import layers_of

    if isinstance(inputs, Mapping):
        layers = layers_of(model, (), inputs)
    else:
        layers = layers_of(model, inputs if isinstance(inputs, (tuple, list)) else [inputs], {})
    if not layers:
        raise ValueError(f"{type(model).__name__} has no convolution")
    with tempfile.TemporaryDirectory(prefix="convfuzz-") as folder:
        write_layers(Path(folder), type(model).__name__, layers, [])
        run = Path(folder, "run") if out is None else Path(out)
        flags = [f"--backend={one}" for one in ([backend] if isinstance(backend, str) else backend)]
        flags += [f"--known={known}"] if known else []
        code, output = run_command("check", folder, f"--out={run}", *flags)
        summary = "".join(line for line in output.splitlines(True) if folder not in line)
        if code:
            raise _ERRORS.get(code, RuntimeError)(summary.strip())
        print(summary.strip())
        results: Json = json.loads((run / "results.json").read_bytes())
        return results
