"""Runs the workers as a user does: through `build/bin/convfuzz`."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[3]
COMMAND = ROOT / "build/bin/convfuzz"


class Convfuzz:
    """Each command that has results writes them to a new folder, `out`."""

    def __init__(self, folder: Path) -> None:
        self.python = sys.executable
        self.folder = folder
        self.out = folder
        self._numbers = itertools.count()

    def use(self, environment: str) -> None:
        command = [str(ROOT / "ci/environments"), environment]
        self.python = subprocess.check_output(command, text=True).strip()

    def call(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        path = os.pathsep.join(map(str, (self.folder, ROOT / "backends/python")))
        return subprocess.run(
            [str(COMMAND), *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
            check=False,
        )

    def results(self, *arguments: object) -> Any:
        self.out = self.folder / f"out{next(self._numbers)}"
        done = self.call(*arguments, "--python", self.python, "--out", self.out)
        assert (self.out / "results.json").exists(), done.stdout + done.stderr
        results = json.loads((self.out / "results.json").read_text())
        # Exit code 3 is also what a run gets in which nothing executed, as with only a fallback.
        is_sound = done.returncode in (0, 1, 3) and not results["harness_errors"]
        assert is_sound, done.stdout + done.stderr
        return results

    def save(self, case: str | dict[str, Any]) -> Path:
        """A name such as "public/litert_4847" is a file in the corpus."""
        if isinstance(case, str):
            return ROOT / "corpus" / f"{case}.json"
        (path := self.folder / f"case{next(self._numbers)}.json").write_text(json.dumps(case))
        return path

    def rows(self, backend: str, *cases: str | dict[str, Any]) -> list[list[Any]]:
        """For each case, its row on each variant that can express it."""
        paths = [str(self.save(case)) for case in cases]
        rows = self.results("repro", *paths, "--backend", backend)["rows"]
        ran = [row for row in rows if row["verdict"] != "unsupported"]
        return [[row for row in ran if row["name"] == path] for path in paths]

    def verdicts(self, backend: str, *cases: str | dict[str, Any]) -> list[set[str]]:
        return [{row["verdict"] for row in rows} for rows in self.rows(backend, *cases)]

    def run_exported(self, row: Any) -> subprocess.CompletedProcess[str]:
        """Runs the script of a failing row of the last command, with no convfuzz on its path."""
        return subprocess.run(
            [str(self.out / "findings" / row["finding"] / "reproduce.sh")],
            env={**os.environ, "PYTHON": self.python, "PYTHONPATH": ""},
            capture_output=True,
            text=True,
            check=False,
        )


@pytest.fixture
def convfuzz(tmp_path: Path) -> Convfuzz:
    return Convfuzz(tmp_path)
