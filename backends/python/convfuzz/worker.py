"""Serves one of the frameworks: `python -m convfuzz.worker NAME`."""

from __future__ import annotations

import argparse
import ctypes
import gc
import importlib
import json
import os
import sys
import warnings
from pathlib import Path

from convfuzz.fork import serve_forks
from convfuzz.frames import PROTOCOL, Channel

_M_PERTURB = -6  # From malloc.h.

# For each backend: its class in the module of its name, and the packages that it needs.
FRAMEWORKS = json.loads(Path(__file__).with_name("frameworks.json").read_text())


def _serve_unavailable(channel: Channel, name: str, reason: str) -> None:
    while channel.receive():
        channel.send({"protocol": PROTOCOL, "name": name, "version": "", "unavailable": reason})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m convfuzz.worker", description=__doc__)
    parser.add_argument("name", choices=FRAMEWORKS)
    parser.add_argument("--fork", action="store_true", help="only make workers, for convfuzz")
    arguments = parser.parse_args()
    name = arguments.name
    class_name, packages = FRAMEWORKS[name]["class"], FRAMEWORKS[name]["packages"]

    channel = Channel.take_standard_streams()
    # Deprecation notices would bury the last words of a worker that dies.
    warnings.simplefilter("ignore")
    # convfuzz runs workers side by side, so idle thread pools only take their time.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or it reports every session.
    # A framework's import makes millions of lasting objects, and sweeping them doubles its time.
    gc.disable()
    try:
        module = importlib.import_module(f"convfuzz.frameworks.{name}")
    except (ImportError, OSError) as error:
        _serve_unavailable(
            channel,
            name,
            f"{error}; run `{sys.executable} -m pip install {packages}`, "
            "or name another interpreter with --python",
        )
        return
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    # These need numpy, which is now known to be there.
    from convfuzz.script import HEAP_POISON
    from convfuzz.serve import parse_options, serve

    ctypes.CDLL(None).mallopt(_M_PERTURB, HEAP_POISON)
    backend = getattr(module, class_name)

    def warm_up(variant: str) -> None:
        backend.warm_up(parse_options(variant))
        gc.freeze()

    if arguments.fork:
        serve_forks(channel, lambda own: serve(backend(), own), warm_up)
    else:
        serve(backend(), channel)


if __name__ == "__main__":
    main()
