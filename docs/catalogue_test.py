"""Checks that the catalogue of bugs, their cases and the known issues agree."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import tomllib

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "corpus/regressions"
PAGE = (ROOT / "docs/bugs.md").read_text()
ROWS = re.findall(r"^\| \[`\w+`\]\(\.\./corpus/regressions/([\w-]+)/(\w+)\.json\)(.*)", PAGE, re.M)
ISSUES = tomllib.loads((ROOT / "corpus/known-issues.toml").read_text())["issue"]
# Debian 12's libraries are not current, so their bugs are on their backends' pages.
OLD = ("onednn", "xnnpack")


def test_each_case_of_a_current_release_has_one_row():
    cases = [(path.parent.name, path.stem) for path in CASES.glob("*/*.json")]
    assert sorted(row[:2] for row in ROWS) == sorted(c for c in cases if c[0] not in OLD)


@pytest.mark.parametrize(("folder", "name", "cells"), ROWS, ids=[f"{r[0]}/{r[1]}" for r in ROWS])
def test_a_bug_has_a_known_issue_for_its_version_with_its_link(folder, name, cells):
    found_on = json.loads((CASES / folder / f"{name}.json").read_text())["found_on"]
    (issue,) = [issue for issue in ISSUES if issue["id"] == f"{folder}-{name}"]
    assert (issue["backend"], issue["versions"]) == (found_on["backend"], [found_on["version"]])
    assert cells.endswith(f"]({issue['link']}) |" if issue["link"] else "| none found |")


def test_the_summary_counts_the_rows():
    stated = re.findall(r"^\| \[.*\]\(#.*\) \| `([\w-]+)` \| [^|]+ \| (\d+) \|", PAGE, re.M)
    assert {folder: int(bugs) for folder, bugs in stated} == Counter(row[0] for row in ROWS)
    for text in (PAGE, (ROOT / "README.md").read_text()):
        assert f"{len(ROWS)} distinct bugs" in text


def test_a_bug_is_shown_by_its_program():
    bug = next(f"{folder}/{name}" for folder, name, _ in ROWS if folder == "onnxruntime")
    output = subprocess.check_output([ROOT / "ci/replay-bugs", bug], text=True)
    assert output.startswith(f"{bug}: exit 1: ")
