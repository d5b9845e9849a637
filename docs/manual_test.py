"""Runs the commands that the manual shows, with small budgets, and follows its links."""

import json
import os
import re
import shutil
import subprocess
import sys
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
    "ci/test": "it runs this test",
    "ci/bench": "a benchmark is no test",
    "ci/replay-bugs": "catalogue_test.py replays one bug",
    "convfuzz-make-suite": "harness/conform tests the derivation",
    "convfuzz-worker-conv1d": "fuzzers/convfuzz/adoption_test.cc",
    "--worker 'ssh": "ci/test-arm64",
    "--worker 'adb": "ci/test-arm64",
    "--backend executorch": "executorch_test.py, and serve_test.py for ci/base-against-head",
    "cmake ": "ci/xnnpack-coverage",
    "git bisect": "serve_test.py",
}

BUDGETS = [
    (r"--time \d+", "--cases 40 --seed 1"),
    (r"convfuzz fuzz(?!.*--cases)", r"\g<0> --cases 40 --seed 1"),
    (r"convfuzz conform(?!.*--level)", r"\g<0> --level quick --no-triage"),
    (r"-max_total_time=\d+", "-runs=1000"),
]

FAILING = "convfuzz fuzz --backend planted:mode=plain,faults=bias_dropped --cases 300 --seed 1"
# What a page takes its reader to have already.
BEFORE = {
    "findings.md": f"{FAILING} --out run; set -- run/findings/*; ln -s $1 finding",
    "known-issues.md": f"{FAILING} --out run",
    "results.md": f"for i in 1 2 3; do {FAILING} --shard $i/3 --out shard-$i; done",
}


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if not any(text in line for text in ELSEWHERE)]


def furnish(folder):
    for name in ("build", "ci"):
        (folder / name).symlink_to(ROOT / name)
    (folder / ".venv").symlink_to(sys.prefix)
    shutil.copytree(ROOT / "corpus", folder / "corpus", ignore=shutil.ignore_patterns("suite-*"))
    case = {"inputs": [[1, 4, 5, 5]], "out_channels": 4, "kernel": 3}
    (folder / "case.json").write_text(json.dumps(case))
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"])],
        "model",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, case["inputs"][0])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ones((4, 4, 3, 3), np.float32), "w")],
    )
    onnx.save(helper.make_model(graph), folder / "model.onnx")


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=name_of)
def test_the_commands_run(page, tmp_path):
    def shell(line):
        path = f"{ROOT / 'build/bin'}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-c", line],
            cwd=tmp_path,
            env={**os.environ, "PATH": path, "ASAN_OPTIONS": "symbolize=0"},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        return done.returncode, done.stdout + done.stderr

    if (
        "onednn3" in str(commands(page))
        and not (ROOT / "build/bin/convfuzz-worker-onednn3").exists()
    ):
        pytest.skip("oneDNN 3 is not built")
    furnish(tmp_path)
    shell(BEFORE.get(page.name, ""))
    for line in commands(page):
        for pattern, smaller in BUDGETS:
            line = re.sub(pattern, smaller, line)
        code, output = shell(line.replace("run/findings/ID", "finding"))
        # The libraries have real bugs, so 1 is a right answer. A libFuzzer run has its last job's.
        assert code in (0, 1) or "INFO: exiting" in output, line + output


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        file, _, anchor = target.partition("#")
        linked = page.parent / (file or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in anchors, target
