"""Keeps a check's last failure in `.convfuzz`, so that the next run can replay it first."""

from __future__ import annotations

import os
import shutil
import zlib
from pathlib import Path

from convfuzz.function.settings import Settings

FOLDER = ".convfuzz"


class LastFailure:
    """One for each function, pytest test and settings."""

    def __init__(self, name: str, identity: str, settings: Settings) -> None:
        test = os.environ.get("PYTEST_CURRENT_TEST", "")
        digest = zlib.crc32(repr((identity, test, settings.flags())).encode())
        self.folder = Path(FOLDER, f"{name}-{digest:08x}").absolute()

    def exists(self) -> bool:
        return (self.folder / "case.json").is_file()

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def keep(self, finding: Path) -> Path | None:
        """Returns where, or None if the folder cannot be written, which must not hide a failure."""
        self.forget()
        try:
            shutil.copytree(finding, self.folder)
            (self.folder.parent / ".gitignore").write_text("*\n")
        except OSError:
            return None
        return self.folder
