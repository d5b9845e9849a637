"""Runs the commands that the manual shows, with small budgets, and follows its links.

Each line of an `sh` block must exit 0, or N if its comment is `# exits N`. A `text` block shows
output of the command before it, with `...` for lines left out. A page's commands share one folder.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted(
    path for glob in ("*.md", "docs/**/*.md", "corpus/**/*.md") for path in ROOT.glob(glob)
)

# Commands that take minutes or need another machine, each with what tests it instead.
ELSEWHERE = {
    "ci/quickstart": "ci/test builds and fuzzes in the same way",
    "ci/build": "ci/test runs it first",
    "ci/wheel": "ci/test-install",
    "pip install": "ci/test-install",
    "ci/test": "it runs this test",
    "ci/bench": "a benchmark is no test",
    "ci/replay-bugs": "catalogue_test.py replays one bug",
    "ci/backtest": "ci/backtests/backtest_test.py",
    "--only size=huge": "`ci/bench huge`, since it takes gigabytes",
    "convfuzz-make-suite": "harness/conform tests the derivation",
    "convfuzz-worker-conv1d": "fuzzers/convfuzz/adoption_test.cc",
    "--worker 'ssh": "ci/test-arm64",
    "--worker 'adb": "ci/test-arm64",
    "--backend executorch": "executorch_test.py, and serve_test.py for ci/base-against-head",
    "api=compile": "pytorch_compile_test.py",
    "provider=webgpu": "heavy_test.py",
    "--backend jax": "jax_test.py",
    "--backend tensorflow": "tensorflow_test.py",
    "ci/gpu": "gpu_test.py",
    "cmake ": "ci/xnnpack-coverage",
    "git bisect": "serve_test.py",
}

# A count of cases, one job and a seed leave nothing to the clock.
BUDGETS = [
    (r"--time \d+", "--cases 200"),
    (r"--cases \d+(?!.*--seed)", r"\g<0> --seed 1"),
    (r"--cases \d+(?!.*--jobs)", r"\g<0> --jobs 1"),
    (r"convfuzz conform(?!.*--level)", r"\g<0> --level quick"),
]


@dataclass
class Command:
    line: str
    exit_code: int
    shown_output: str = ""


def commands(text: str) -> list[Command]:
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "sh":
            for line in block.replace("\\\n", "").splitlines():
                command, _, comment = line.partition(" # ")
                stated = re.match(r"exits (\d+)", comment)
                found.append(Command(command.strip(), int(stated[1]) if stated else 0))
        elif language == "text" and found:
            found[-1].shown_output = block
    return [c for c in found if not any(text in c.line for text in ELSEWHERE)]


def check(command: Command, folder: Path) -> None:
    line = command.line
    for pattern, smaller in BUDGETS:
        line = re.sub(pattern, smaller, line)
    path = f"{ROOT / 'build/bin'}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", line],
        cwd=folder,
        env={**os.environ, "PATH": path, "ASAN_OPTIONS": "symbolize=0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == command.exit_code, f"{line}\n{done.stdout}"
    for passage in command.shown_output.split("...\n"):
        assert passage in done.stdout, f"{line}\n{done.stdout}"


def furnish(folder: Path) -> None:
    """Gives the folder what the manual takes its reader to have."""
    for name in ("build", "ci"):
        (folder / name).symlink_to(ROOT / name)
    (folder / ".venv").symlink_to(sys.prefix)
    shutil.copytree(ROOT / "corpus", folder / "corpus", ignore=shutil.ignore_patterns("suite-*"))
    shape = [1, 4, 5, 5]
    case = {"inputs": [shape], "out_channels": 4, "kernel": 3}
    (folder / "case.json").write_text(json.dumps(case))
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"])],
        "model",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ones((4, 4, 3, 3), np.float32), "w")],
    )
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p.read_text())], ids=name_of)
def test_the_commands_do_what_the_page_says(page: Path, tmp_path: Path) -> None:
    furnish(tmp_path)
    for command in commands(page.read_text()):
        if "onednn3" in command.line and not (ROOT / "build/bin/convfuzz-worker-onednn3").exists():
            pytest.skip("oneDNN 3 is not built")
        check(command, tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse\n```",
        "```sh\ntrue   # exits 1\n```",
        "```sh\nexit 3   # exits 1\n```",
        "```sh\necho one\n```\n\n```text\none\n...\ntwo\n```",
    ],
)
def test_a_page_that_says_otherwise_fails(page: str, tmp_path: Path) -> None:
    (command,) = commands(page)
    with pytest.raises(AssertionError):
        check(command, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page: Path) -> None:
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        file, _, anchor = target.partition("#")
        linked = page.parent / (file or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in anchors, target
