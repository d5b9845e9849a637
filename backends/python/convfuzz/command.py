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


def run_command(*arguments: str, **environment: str) -> tuple[int, str]:
    """Runs `convfuzz` with no config, and returns its exit code and all that it printed."""
    import subprocess  # The wheel's commands start sooner without it.

    done = subprocess.run(
        [program(), *arguments, "--no-config", f"--python={sys.executable}"],
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    return done.returncode, done.stdout.strip()


def _become(name: str) -> None:
    path = program(name)
    # The frameworks under test are those of the environment that holds this package.
    os.environ["CONVFUZZ_PYTHON"] = sys.executable
    os.execv(path, [str(path), *sys.argv[1:]])


def main() -> None:
    _become("convfuzz")


def nightly() -> None:
    _become("convfuzz-nightly")
