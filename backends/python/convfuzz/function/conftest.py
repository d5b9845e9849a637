"""Runs functions on chosen cases, which costs far less than a search and its triage."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import pytest

from convfuzz.conftest import Convfuzz


class Functions:
    def __init__(self, convfuzz: Convfuzz) -> None:
        self._convfuzz = convfuzz
        self.file = convfuzz.folder / "kernels.py"

    def rows(self, source: str, name: str, *cases: dict[str, Any], flags: str = "") -> list[Any]:
        self.file.write_text(source)
        options = [f"--function={self.file}:{name}"]
        options += [f"--function-option={flag[2:]}" for flag in flags.split()]
        paths = [str(self._convfuzz.save(case)) for case in cases]
        rows = self._convfuzz.results("repro", *paths, *options)["rows"]
        return sorted(rows, key=lambda row: paths.index(row["name"]))

    def verdicts(
        self, source: str, name: str, *cases: dict[str, Any], flags: str = ""
    ) -> list[str]:
        return [row["verdict"] for row in self.rows(source, name, *cases, flags=flags)]


def pasted_call(message: str) -> str:
    return textwrap.dedent(message.split("call:\n\n")[1].split("\n\nWhat matters")[0])


@pytest.fixture
def functions(convfuzz: Convfuzz) -> Functions:
    return Functions(convfuzz)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """So that no test replays a failure that another run kept."""
    monkeypatch.chdir(tmp_path)
