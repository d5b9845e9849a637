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
HARM = ROOT / "corpus/harm.json"
KNOWN_ISSUES = ROOT / "corpus/known-issues.toml"
PAGE = ROOT / "docs/bugs.md"
MARKER = "<!-- ci/catalogue.py writes the rest of this page from corpus/bugs.toml. -->\n"
HARMS = ("silent", "loud", "unranked", "degenerate")  # The gravest first.
# The reasons not to count a bug, with their headings.
APART = {
    "fixed": "Fixed in the latest release",
    "not_executed": "Not executed on the latest release",
    "documented": "Outside what upstream documents",
}


@dataclass(frozen=True)
class Bug:
    name: str
    trigger: str
    symptom: str
    version: str
    link: str
    environment: str  # The one of ci/environments that shows it.
    harm: str
    cause: str = ""
    apart: str = ""  # A key of APART, if it is not counted.
    because: str = ""


@dataclass(frozen=True)
class Project:
    name: str
    folder: str
    bugs: list[Bug]
    note: str = ""

    @property
    def counted(self) -> list[Bug]:
        counted = (bug for bug in self.bugs if not bug.apart)
        return sorted(counted, key=lambda bug: HARMS.index(bug.harm))


def load() -> list[Project]:
    """Returns the catalogue, with each bug's version from its case and its link from its issue."""
    issues = tomllib.loads(KNOWN_ISSUES.read_text())["issue"]
    links = {issue["id"]: issue.get("link", "") for issue in issues}
    ranks = json.loads(HARM.read_text())

    def bug_of(folder: str, entry: dict[str, Any]) -> Bug:
        case, issue = CASES / folder / f"{entry['name']}.json", f"{folder}-{entry['name']}"
        if not case.exists() or issue not in links:
            raise SystemExit(f"{DATA}: a bug needs both {case} and {issue} in {KNOWN_ISSUES}")
        if ("apart" in entry or "because" in entry) and not (
            entry.get("apart") in APART and entry.get("because")
        ):
            raise SystemExit(f"{DATA}: {issue} needs `because`, and `apart` of {', '.join(APART)}")
        version = json.loads(case.read_text())["found_on"]["version"]
        # What follows the release's number describes the build.
        version = re.split("[+ ]", version)[0]
        harm = ranks.get(f"{folder}/{entry['name']}", {}).get("harm", "unranked")
        return Bug(**entry, version=version, link=links[issue], harm=harm)

    projects = []
    for entry in tomllib.loads(DATA.read_text())["project"]:
        default = {"environment": entry.pop("environment", "current")}
        bugs = [bug_of(entry["folder"], default | bug) for bug in entry.pop("bug")]
        projects.append(Project(**entry, bugs=bugs))
    return projects


def row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |\n"


def tallies(bugs: list[Bug]) -> list[int]:
    return [len(bugs), *(sum(bug.harm == harm for bug in bugs) for harm in HARMS)]


def summary(projects: list[Project]) -> str:
    counted = [bug for project in projects for bug in project.counted]
    total, silent, *_ = tallies(counted)
    apart = sum(len(project.bugs) for project in projects) - total
    text = (
        f"There are {total} distinct bugs in {len(projects)} projects, and {silent} are silently "
    )
    text += f"wrong or memory-unsafe on a plausible layer. Another {apart} are "
    text += "[set apart](#set-apart).\n\n"
    text += row("Project", "Folder", "Version", "Bugs", *map(str.title, HARMS), "With a thread")
    text += "|---|---|---" + "|--:" * (len(HARMS) + 2) + "|\n"
    for project in projects:
        text += row(
            f"[{project.name}](#{project.name.lower().replace(' ', '-')})",
            f"`{project.folder}`",
            ", ".join(sorted({bug.version for bug in project.counted})),
            *tallies(project.counted),
            sum(bool(bug.link) for bug in project.counted),
        )
    return text + row("All", "", "", *tallies(counted), sum(bool(bug.link) for bug in counted))


def thread(bug: Bug) -> str:
    return f"[{bug.link.rpartition('/')[2]}]({bug.link})" if bug.link else ""


def section(project: Project) -> str:
    folder = (CASES / project.folder).relative_to(ROOT)
    text = f"## {project.name}\n\nThe cases are in [`{folder}`](../{folder}).\n"
    text += f"{project.note}\n\n" if project.note else "\n"
    text += row("Case", "Harm", "Trigger", "Symptom", "Cause", "Upstream") + "|---" * 6 + "|\n"
    for bug in project.counted:
        text += row(f"`{bug.name}`", bug.harm, bug.trigger, bug.symptom, bug.cause, thread(bug))
    return text


def set_apart(projects: list[Project]) -> str:
    text = "## Set apart\n\nThese are not counted. Each keeps its case and its known issue.\n"
    for reason, heading in APART.items():
        text += f"\n### {heading}\n\n"
        text += row("Case", "Trigger", "Symptom", "Cause", "Upstream", "Why") + "|---" * 6 + "|\n"
        for project in projects:
            for bug in (each for each in project.bugs if each.apart == reason):
                name = f"`{project.folder}/{bug.name}`"
                text += row(name, bug.trigger, bug.symptom, bug.cause, thread(bug), bug.because)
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
    parts = [summary(projects), *map(section, projects), set_apart(projects)]
    new = "\n".join([introduction + marker, *parts])
    if not args.check:
        PAGE.write_text(new)
    elif new != old:
        raise SystemExit(f"{PAGE} is stale; run ci/catalogue.py")


if __name__ == "__main__":
    main()
