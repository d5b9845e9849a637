"""Finds the programs that go with this package. Each of the wheel's commands becomes one."""

import os
import sys
from pathlib import Path


def program(name: str = "convfuzz") -> Path:
    package = Path(__file__).resolve().parent
    # In the wheel, in a checkout, and under PREFIX/share/convfuzz/python.
    for folder in ("prefix/bin", "../../../build/bin", "../../../../bin"):
        if (path := (package / folder / name).resolve()).is_file():
            return path
    raise FileNotFoundError(f"{package} has no `{name}` program; install the wheel or run ci/build")


def _become(name: str) -> None:
    path = program(name)
    # The frameworks under test are those of the environment that holds this package.
    os.environ["CONVFUZZ_PYTHON"] = sys.executable
    os.execv(path, [str(path), *sys.argv[1:]])


def main() -> None:
    _become("convfuzz")


def nightly() -> None:
    _become("convfuzz-nightly")
