"""Serves a function or a module class as a worker: `python -m convfuzz.function FILE.py:NAME`."""

from __future__ import annotations

import argparse
import atexit
import faulthandler
import gc
import os
import sys
import traceback
import warnings
from pathlib import Path

from convfuzz.fork import serve_forks
from convfuzz.frames import PROTOCOL, Channel
from convfuzz.function import poison
from convfuzz.function.settings import IN_WORKER, Settings
from convfuzz.function.target import Target


def _parse() -> tuple[argparse.Namespace, Settings]:
    parser = argparse.ArgumentParser(prog="python -m convfuzz.function", description=__doc__)
    parser.add_argument("spec", help="FILE.py:NAME, package.module:NAME, or a KernelBench FILE.py")
    Settings.add_flags(parser)
    parser.add_argument("--fork", action="store_true", help="only make workers, for convfuzz")
    flags = parser.parse_args()
    try:
        return flags, Settings.from_flags(flags)
    except ValueError as error:
        parser.error(str(error))


def _load(spec: str) -> Target:
    if not spec.endswith(".pickle"):
        return Target.named(spec)
    # Only `check` sends one, so a function in a file needs no cloudpickle.
    from convfuzz.function.parcel import unpack

    return unpack(Path(spec))


def _serve(spec: str, settings: Settings, channel: Channel, fork: bool) -> None:
    try:
        # These load numpy, which must come after the environment is set.
        from convfuzz.function.backend import FunctionBackend
        from convfuzz.function.subjects import subject_of
        from convfuzz.serve import serve

        backend = FunctionBackend(subject_of(_load(spec), settings))
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        reason = str(error)
        if not place.filename.startswith(os.path.dirname(__file__)):
            reason = f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
        reply = {"protocol": PROTOCOL, "name": "function", "version": "", "unavailable": reason}
        while channel.receive():
            channel.send(reply)
        return
    gc.freeze()
    gc.enable()
    poison.poison_heap()
    if not fork:
        serve(backend, channel)
        return
    serve_forks(channel, lambda own: serve(backend, own))
    # The command waits for this process, which has run no case, and a framework is slow to unload.
    atexit._run_exitfuncs()
    os._exit(0)


def main() -> None:
    if not (heap := poison.heap_environment()).items() <= os.environ.items():
        command = [sys.executable, "-m", "convfuzz.function", *sys.argv[1:]]
        os.execve(sys.executable, command, {**os.environ, **heap})
    flags, settings = _parse()
    channel = Channel.take_standard_streams()
    sys.stdout = sys.stderr  # Unbuffered, so that what it printed before a crash is not lost.
    os.environ[IN_WORKER] = "1"
    faulthandler.enable()
    warnings.simplefilter("ignore")
    # A pool's threads would forbid forking, and workers side by side would each claim the GPU.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    gc.disable()  # Sweeping a framework's objects as it loads doubles its time.
    _serve(flags.spec, settings, channel, flags.fork)


if __name__ == "__main__":
    main()
