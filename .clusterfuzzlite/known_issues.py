"""Prints the known issues that a libFuzzer target shows, whatever its library's version.

    known_issues.py KNOWN.toml TARGET BACKEND

The file's issues are pinned to the versions that they were found on, and an image has others. An
issue is kept, without its pin, only if one of its witnesses fails on this target and no longer does
once the issue is known.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tomllib

ERRORS = (2, 3, 126, 127)  # A bad file, or a backend or a program that cannot start.


def witnesses(table: dict) -> Iterator[str]:
    for key, value in table.items():
        if key == "witness":
            yield value
        elif isinstance(value, list):
            for inner in value:
                if isinstance(inner, dict):
                    yield from witnesses(inner)


def fails(target: Path, witness: str, known: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.json").write_text(witness)
        Path(folder, "known.toml").write_text(known)
        done = subprocess.run(
            [target, "-timeout=25", "case.json"],
            cwd=folder,
            env={**os.environ, "CONVFUZZ_KNOWN": "known.toml", "ASAN_OPTIONS": "symbolize=0"},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if done.returncode in ERRORS:
        sys.exit(f"{target} exited with {done.returncode}:\n{done.stderr}")
    return done.returncode != 0


def main(source: str, target: str, backend: str) -> None:
    head, *issues = re.split(r"(?m)^(?=\[\[issue\]\])", Path(source).read_text())
    program = Path(target).absolute()
    kept = head
    for pinned in issues:
        issue = tomllib.loads(pinned)["issue"][0]
        # The worker onednn3 is the adapter onednn on another version.
        if issue["backend"].rstrip("0123456789") != backend:
            continue
        text = re.sub(r"(?m)^versions = \[[^]]*\]\n", "", pinned)
        text = re.sub(r"(?m)^backend = .*", f'backend = "{backend}"', text)
        if any(
            fails(program, witness, head) and not fails(program, witness, head + text)
            for witness in witnesses(issue)
        ):
            kept += text
    print(kept, end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
