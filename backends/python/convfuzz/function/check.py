"""`convfuzz.check`: runs the command on a function, and makes a failed test of what it finds."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from convfuzz.command import run_command
from convfuzz.frames import Json
from convfuzz.function import message, parcel, poison
from convfuzz.function.arrays import TYPE_NAMES
from convfuzz.function.last_failure import LastFailure
from convfuzz.function.settings import GRADIENTS, IN_WORKER, Settings
from convfuzz.function.subjects import subject_of
from convfuzz.function.target import Target, innermost

DEFAULT_CASES = 500
_BAD_USAGE = 2


def check(
    function: Callable[..., Any] | str | os.PathLike[str],
    *,
    time: float | None = None,
    cases: int | None = None,
    seed: int = 1,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    dtypes: Any = "f32",
    gradients: bool | str | Iterable[str] = False,
    device: object = None,
    arithmetic: str | None = None,
    rank: int | None = None,
    op: str | None = None,
    arrays: str | None = None,
    timeout: float | None = None,
    out: str | os.PathLike[str] | None = None,
) -> None:
    """Checks a convolution against an exact reference, over all that its signature takes.

    Args:
        function: a function like `torch.nn.functional.conv2d`, a class like `torch.nn.Conv2d`,
            "FILE.py:NAME", "package.module:NAME", or the file of a KernelBench solution.
        time: seconds to search for, in place of a fixed number of cases.
        cases: how many convolutions to try; 500 unless `time` is given.
        seed: without `time`, the same seed tries the same cases.
        only: traits that every case must have, as `convfuzz traits` lists them.
        skip: traits that no case may have. "strided,padded" leaves out cases with both.
        dtypes: any of "f32", "f16" and "bf16", or a framework's own types.
        gradients: True, or any of "input", "weight" and "bias", to check the backward pass too.
        device: where PyTorch's or JAX's arrays lie, as in "cuda".
        arithmetic: "tf32", "winograd" or "fft", to allow for the rounding that they add.
        rank: 1, 2 or 3, if the name does not say.
        op: "conv" or "conv_transpose", if the name does not say.
        arrays: "numpy", "torch" or "jax", if the first parameter's annotation does not say.
        timeout: the seconds after which a small case counts as a hang.
        out: a folder for the results and the report.

    Raises:
        AssertionError: with the smallest failing call, or if the function declines every case.
        TypeError, ValueError: if the function or an argument cannot be used.
        RuntimeError: if convfuzz could not do its job.
    """
    __tracebackhide__ = True  # pytest then points at the caller.
    if IN_WORKER in os.environ:
        return
    wanted = GRADIENTS * gradients if isinstance(gradients, bool) else _all(gradients)
    place = None if device is None else str(device)
    settings = Settings(
        op, rank, arrays, place, arithmetic, _types(dtypes), wanted, _all(only), _all(skip)
    )
    if time is None and cases is None:
        cases = DEFAULT_CASES
    search = [*_flags(seed=seed, time=time, cases=cases), "--max-findings=1", "--jobs=1"]
    search.append("--no-survey")
    # A case with gradients has its output judged too, and may lose them as it is shrunk.
    search += [f"--only={term}" for term in [*settings.aims, *["gradients"] * bool(wanted)]]
    search += [f"--skip={terms}" for terms in settings.skip]
    with tempfile.TemporaryDirectory(prefix="convfuzz-") as folder:
        worker = _Worker.of(function, settings, Path(folder), _flags(timeout=timeout))
        run = worker.replay() or worker.run("fuzz", *search)
        if out is not None:
            run.copy_to(Path(out))
        failure = worker.failure_in(run)
    if failure:
        raise AssertionError(failure)


def _flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def _all(values: str | Iterable[str]) -> tuple[str, ...]:
    listed = [values] if isinstance(values, str) else values
    return tuple(value.replace(" ", "") for value in listed if value)


def _types(dtypes: Any) -> tuple[str, ...]:
    if isinstance(dtypes, str):
        dtypes = dtypes.replace(" ", "").split(",")
    listed = dtypes if isinstance(dtypes, (list, tuple, set, frozenset)) else [dtypes]
    names = (getattr(one, "__name__", str(one)).removeprefix("torch.") for one in listed)
    ours = {theirs: name for name, theirs in TYPE_NAMES.items()}
    return tuple(sorted({ours.get(name, name) for name in names}))


@dataclass(frozen=True)
class _Run:
    folder: Path
    exit_code: int
    output: str
    results: Json

    @property
    def finding(self) -> Json | None:
        """The first that was explained, or else the first."""
        findings: list[Json] = self.results.get("findings", [])
        return max(findings, key=lambda finding: finding["triaged"], default=None)

    def copy_to(self, out: Path) -> None:
        """Replaces an earlier run there, since resuming it would try other cases."""
        if not self.results:
            return
        if (out / "results.json").exists():
            shutil.rmtree(out / "findings", ignore_errors=True)
        elif taken := [file.name for file in self.folder.iterdir() if (out / file.name).exists()]:
            raise ValueError(f"{out} holds no run, and a report would replace its {taken[0]}")
        shutil.copytree(self.folder, out, dirs_exist_ok=True)


@dataclass(frozen=True)
class _Worker:
    spec: str
    settings: Settings
    last_failure: LastFailure
    folder: Path
    options: list[str]

    @classmethod
    def of(cls, function: Any, settings: Settings, folder: Path, options: list[str]) -> _Worker:
        if isinstance(function, (str, os.PathLike)):
            spec = os.fspath(function)
            name = re.sub(r"\W", "_", Path(spec).name)
            return cls(spec, settings, LastFailure(name, spec, settings), folder, options)
        target = Target.of(function)
        if target.model is None:
            # An annotation may name a global that the function's code lacks, and so stays here.
            settings = subject_of(target, settings).settings
        parcel.pack(target, path := folder / "function.pickle")
        names = [getattr(innermost(function), key, "") for key in ("__module__", "__qualname__")]
        last_failure = LastFailure(target.name, repr(names), settings)
        return cls(str(path), settings, last_failure, folder, options)

    def run(self, command: str, *arguments: str) -> _Run:
        out = self.folder / command
        options = [f"--function={self.spec}", f"--out={out}"]
        options += [f"--function-option={flag[2:]}" for flag in self.settings.flags()]
        # The worker finds the modules that this process does, convfuzz among them.
        path = os.pathsep.join(filter(None, [*sys.path, str(Path(__file__).parents[2])]))
        environment = {**poison.heap_environment(), "PYTHONPATH": path}
        code, output = run_command(command, *arguments, *options, *self.options, **environment)
        results = out / "results.json"
        parsed = json.loads(results.read_bytes()) if results.exists() else {}
        return _Run(out, code, output, parsed)

    def replay(self) -> _Run | None:
        """The run of the last failure, if that still fails."""
        if not self.last_failure.exists():
            return None
        run = self.run("minimize", str(self.last_failure.folder))
        return run if run.finding else None

    def failure_in(self, run: _Run) -> str | None:
        if finding := run.finding:
            kept = self.last_failure.keep(run.folder / "findings" / finding["id"])
            return message.failure(finding["backend"], finding, self.settings.arithmetic, kept)
        if run.exit_code == _BAD_USAGE:
            raise ValueError(run.output)
        if run.results.get("complete") and not run.results["harness_errors"]:
            (backend,) = run.results["backends"]
            if not backend["executed"]:
                return message.nothing_checked(backend["name"], backend)
        if run.exit_code != 0:
            raise RuntimeError(f"convfuzz could not check the function:\n{run.output}")
        self.last_failure.forget()
        return None
