"""Runs `ci/gpu` where it can see no GPU, which must never be green."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from convfuzz.conftest import ROOT

pytestmark = pytest.mark.heavy


def run(out: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    (software, *_) = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    hidden = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    hidden.update(VK_DRIVER_FILES=str(software), VK_ICD_FILENAMES=str(software))
    command = [str(ROOT / "ci/gpu"), "--python", sys.executable, "--out", str(out), *arguments]
    return subprocess.run(
        command, env={**os.environ, **hidden}, capture_output=True, text=True, check=False
    )


def test_a_software_driver_and_the_cpu_are_no_gpu(tmp_path: Path) -> None:
    done = run(tmp_path)
    assert done.returncode == 3
    assert "see no GPU, so nothing was checked" in done.stdout
    assert not list(tmp_path.iterdir())


def test_a_rehearsal_starts_each_search_and_is_not_green(tmp_path: Path) -> None:
    done = run(tmp_path, "--rehearse", "--time", "120")
    assert done.returncode == 3
    assert "no GPU was checked" in done.stdout
    for part in ("pytorch", "pytorch-compile", "jax", "vulkan"):
        results = json.loads((tmp_path / part / "results.json").read_text())
        assert [backend["name"] for backend in results["backends"]] == [part.partition("-")[0]]
    # This environment has no Triton, and an import error is no finding.
    assert "triton on cpu: unchecked" in done.stdout
