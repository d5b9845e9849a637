#!/usr/bin/env python3
"""Reads the catalogue of bugs, corpus/bugs.toml, and rewrites the tables of docs/bugs.md."""

from __future__ import annotations

import argparse
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "corpus/bugs.toml"
CASES = ROOT / "corpus/regressions"
KNOWN_ISSUES = ROOT / "corpus/known-issues.toml"
PAGE = ROOT / "docs/bugs.md"
MARKER = "<!-- ci/catalogue.py writes the rest of this page from corpus/bugs.toml. -->\n"


@dataclass(frozen=True)
class Bug:
    name: str
    trigger: str
    symptom: str
    version: str
    link: str
    environment: str  # The one of ci/environments that shows it.
    cause: str = ""


@dataclass(frozen=True)
class Project:
    name: str
    folder: str
    bugs: list[Bug]
    note: str = ""


def load() -> list[Project]:
    """Returns the catalogue, with each bug's version from its case and its link from its issue."""
    issues = tomllib.loads(KNOWN_ISSUES.read_text())["issue"]
    links = {issue["id"]: issue.get("link", "") for issue in issues}

    def bug_of(folder: str, entry: dict[str, Any]) -> Bug:
        case, issue = CASES / folder / f"{entry['name']}.json", f"{folder}-{entry['name']}"
        if not case.exists() or issue not in links:
            raise SystemExit(f"{DATA}: a bug needs both {case} and {issue} in {KNOWN_ISSUES}")
        version = json.loads(case.read_text())["found_on"]["version"]
        # What follows the release's number describes the build.
        return Bug(**entry, version=re.split("[+ ]", version)[0], link=links[issue])

    projects = []
    for entry in tomllib.loads(DATA.read_text())["project"]:
        default = {"environment": entry.pop("environment", "current")}
        bugs = [bug_of(entry["folder"], default | bug) for bug in entry.pop("bug")]
        projects.append(Project(**entry, bugs=bugs))
    return projects


def row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |\n"


def summary(projects: list[Project]) -> str:
    total = sum(len(project.bugs) for project in projects)
    text = f"There are {total} distinct bugs in {len(projects)} projects.\n\n"
    text += row("Project", "Folder", "Version", "Bugs", "With an upstream thread")
    text += "|---|---|---|--:|--:|\n"
    for project in projects:
        text += row(
            f"[{project.name}](#{project.name.lower().replace(' ', '-')})",
            f"`{project.folder}`",
            ", ".join(sorted({bug.version for bug in project.bugs})),
            len(project.bugs),
            sum(bool(bug.link) for bug in project.bugs),
        )
    return text


def section(project: Project) -> str:
    folder = (CASES / project.folder).relative_to(ROOT)
    text = f"## {project.name}\n\nThe cases are in [`{folder}`](../{folder}).\n"
    text += f"{project.note}\n\n" if project.note else "\n"
    text += row("Case", "Trigger", "Symptom", "Cause", "Upstream") + "|---|---|---|---|---|\n"
    for bug in project.bugs:
        upstream = f"[{bug.link.rpartition('/')[2]}]({bug.link})" if bug.link else ""
        text += row(f"`{bug.name}`", bug.trigger, bug.symptom, bug.cause, upstream)
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if it is stale")
    args = parser.parse_args()
    old = PAGE.read_text()
    introduction, marker, _ = old.partition(MARKER)
    if not marker:
        raise SystemExit(f"{PAGE} lacks the line {MARKER}")
    projects = load()
    new = "\n".join([introduction + marker, summary(projects), *map(section, projects)])
    if not args.check:
        PAGE.write_text(new)
    elif new != old:
        raise SystemExit(f"{PAGE} is stale; run ci/catalogue.py")


if __name__ == "__main__":
    main()
