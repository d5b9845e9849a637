"""Checks that the catalogue of bugs, its page, its cases and the known issues agree."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import tomllib

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "corpus/regressions"
PROJECTS = tomllib.loads((ROOT / "corpus/bugs.toml").read_text())["project"]
BUGS = [(project["folder"], bug["name"]) for project in PROJECTS for bug in project["bug"]]
ISSUES = tomllib.loads((ROOT / "corpus/known-issues.toml").read_text())["issue"]
# Debian 12's libraries are not current, so their bugs are on their backends' pages.
OLD = ("onednn", "xnnpack")


def test_each_case_of_a_current_release_has_one_entry() -> None:
    cases = [(path.parent.name, path.stem) for path in CASES.glob("*/*.json")]
    assert sorted(BUGS) == sorted(case for case in cases if case[0] not in OLD)


@pytest.mark.parametrize(("folder", "name"), BUGS)
def test_a_bug_has_a_known_issue_for_its_version(folder: str, name: str) -> None:
    found_on = json.loads((CASES / folder / f"{name}.json").read_text())["found_on"]
    (issue,) = [issue for issue in ISSUES if issue["id"] == f"{folder}-{name}"]
    assert (issue["backend"], issue["versions"]) == (found_on["backend"], [found_on["version"]])


def test_the_page_is_not_stale() -> None:
    subprocess.run([ROOT / "ci/catalogue.py", "--check"], check=True)


def test_the_readme_counts_the_bugs() -> None:
    counted = [bug for project in PROJECTS for bug in project["bug"] if "apart" not in bug]
    for page in ("README.md", "docs/bugs.md"):
        assert f"{len(counted)} distinct bugs" in (ROOT / page).read_text()
    (silent,) = re.findall(r"and (\d+) are silently", (ROOT / "docs/bugs.md").read_text())
    assert f"[{silent} bugs that are silently" in (ROOT / "README.md").read_text()


def test_a_bug_that_is_set_apart_is_listed_only_there() -> None:
    counted, _, apart = (ROOT / "docs/bugs.md").read_text().partition("\n## Set apart\n")
    for project in PROJECTS:
        section = counted.partition(f"\n## {project['name']}\n")[2].partition("\n## ")[0]
        for bug in project["bug"]:
            assert (f"| `{project['folder']}/{bug['name']}` |" in apart) == ("apart" in bug)
            assert (f"| `{bug['name']}` |" in section) == ("apart" not in bug)


def test_a_bug_is_shown_by_its_program() -> None:
    bug = "onnxruntime/same_large_stride"
    output = subprocess.check_output([ROOT / "ci/replay-bugs", bug], text=True)
    assert output.startswith(f"{bug}: exit 1: ")
