"""Reads corpus/backtest: the upstream reports, grouped by the search that must find them."""

from __future__ import annotations

import functools
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "corpus/backtest"

Json = dict[str, Any]


@dataclass(frozen=True)
class Report:
    name: str
    link: str
    shows: str  # A pattern in what its script prints, or in the name of the signal that ends it.
    seen_before: bool = False  # The project had this report when its generator was written.
    fixed: str = ""  # An environment without the bug.
    beyond: str = ""  # Why no case can state it. Then it has none of the fields below.
    case: str = ""  # Its parameters, as JSON or a file in corpus/. No search is given them.
    kinds: str = ""
    traits: str = ""
    says: list[str] = field(default_factory=list)
    without: str = ""  # The keys that take its condition out of a case, as JSON.

    @property
    def script(self) -> Path:
        (path,) = FOLDER.glob(f"{self.name}.*")
        return path

    def stated_case(self) -> Json:
        is_file = self.case.endswith(".json")
        return dict(json.loads((ROOT / "corpus" / self.case).read_text() if is_file else self.case))


@dataclass(frozen=True)
class Search:
    name: str
    release: str
    backend: str
    reports: list[Report]
    environment: str = ""  # Of ci/environments. A C++ library has none.
    link_with: str = ""
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def process_environment(self) -> dict[str, str]:
        return {**os.environ, **self.variables}


def load() -> list[Search]:
    searches = []
    for entry in tomllib.loads((FOLDER / "reports.toml").read_text())["search"]:
        reports = [Report(**report) for report in entry.pop("report")]
        searches.append(Search(**entry, reports=reports))
    return searches


@functools.cache
def interpreter(environment: str) -> str:
    """Installs the environment if it is missing."""
    return subprocess.check_output([ROOT / "ci/environments", environment], text=True).strip()
