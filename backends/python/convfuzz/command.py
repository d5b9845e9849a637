"""The wheel's commands. Each becomes the program of its name inside the package."""

import os
import sys
from pathlib import Path


def _become(name: str) -> None:
    program = Path(__file__).parent / "prefix/bin" / name
    # The frameworks under test are those of the environment that holds this package.
    os.environ["CONVFUZZ_PYTHON"] = sys.executable
    os.execv(program, [str(program), *sys.argv[1:]])


def main() -> None:
    _become("convfuzz")


def nightly() -> None:
    _become("convfuzz-nightly")
