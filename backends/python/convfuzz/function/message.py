"""Words a finding from `results.json` as the message of a failed test."""

from __future__ import annotations

import math
import textwrap
from pathlib import Path

from convfuzz.frames import Json
from convfuzz.function.export import CALL, PROGRAM
from convfuzz.function.listing import STORE

_HEADLINES = {
    "wrong_values": "gives wrong values",
    "wrong_shape": "gives the wrong shape",
    "crash": "crashes",
    "hang": "hangs",
    "memory": "writes where it must not",
    "refused": "fails",
    "accepted_invalid": "returns a result for a convolution that has none",
}
_MOST_ROWS = 6
_MOST_LOG_LINES = 12


def failure(name: str, finding: Json, arithmetic: str | None, kept: Path | None) -> str:
    trigger = f" when {', '.join(finding['trigger'])}" if finding["trigger"] else ""
    headline = _HEADLINES.get(finding["kind"], finding["kind"])
    parts = [
        f"{name} {headline}{trigger}: {finding['reason']}",
        _section("The smallest failing call", _call(finding, kept)),
        _section("What matters", _what_matters(finding)),
        _section("Expected against actual", _table(finding["values"])),
        _section("Its last words", _last_words(finding)),
        _advice(finding, arithmetic),
        f"The next run replays this first, from {kept}" if kept else "",
    ]
    return "\n\n".join(part for part in parts if part)


def nothing_checked(name: str, backend: Json) -> str:
    reasons = sorted(backend["declined"].items(), key=lambda item: -item[1])
    lines = "\n".join(f"{count:5}  {reason}" for reason, count in reasons[:_MOST_ROWS])
    cases = sum(backend["counts"].values())
    return f"{name} declined all {cases} cases, so nothing was checked.\n\n{lines}".strip()


def _section(title: str, text: str) -> str:
    return f"{title}:\n\n{textwrap.indent(text.rstrip(), '    ')}" if text else ""


def _call(finding: Json, kept: Path | None) -> str:
    files = {file["name"]: file["content"] for file in finding["reproducer"]["files"]}
    if CALL not in files:
        return str(finding["case"])
    text: str = files[CALL]
    if finding["kind"] == "memory":  # Only the whole program watches the arguments.
        text = files[PROGRAM][files[PROGRAM].index(text.partition("\n")[0]) :]
    return text.replace(f'"{STORE}"', repr(str(kept / STORE))) if kept else text


def _what_matters(finding: Json) -> str:
    lines = [f"{contrast['trait']}: {contrast['change']}" for contrast in finding["contrasts"]]
    lines += [f"{key}: {finding[key]}" for key in ("where", "instead") if finding[key]]
    if finding["hint"]:
        lines.append(f"it looks like {finding['hint']}")
    if finding["history"]:
        lines.append(f"it fails only after {len(finding['history'])} earlier calls in the process")
    if finding["flaky"]:
        lines.append(f"it fails in {finding['rate']:.0%} of runs")
    return "\n".join(lines)


def _is_wrong(value: Json) -> bool:
    if math.isnan(float(value["actual"])):
        return not math.isnan(float(value["expected"]))
    return not float(value["low"]) <= float(value["actual"]) <= float(value["high"])


def _table(values: list[Json]) -> str:
    wrong = [value for value in values if _is_wrong(value)]
    if not wrong:
        return ""
    rows = [("index", "expected", "actual")] + [
        (str(v["index"]), f"{float(v['expected']):.9g}", f"{float(v['actual']):.9g}")
        for v in wrong[:_MOST_ROWS]
    ]
    width = max(len(row[0]) for row in rows)
    lines = [f"{index:{width}}  {expected:>13}  {actual:>13}" for index, expected, actual in rows]
    return "\n".join(lines + ["..."] * (len(wrong) > _MOST_ROWS))


def _last_words(finding: Json) -> str:
    if finding["kind"] not in ("crash", "hang"):
        return ""
    # Python's report of a fatal signal goes on into the worker's own frames.
    lines = finding["stderr"].splitlines()
    ours = [n for n, line in enumerate(lines) if f'"{Path(__file__).parent}' in line]
    return "\n".join(lines[: min(ours, default=len(lines))][-_MOST_LOG_LINES:])


def _advice(finding: Json, arithmetic: str | None) -> str:
    if finding["kind"] == "refused" and finding["case"].get("gradients"):
        return (
            "Only its gradients fail. A kernel that the framework cannot see into needs a "
            "torch.autograd.Function or a jax.custom_vjp; to check it without, drop gradients=."
        )
    if finding["kind"] in ("refused", "accepted_invalid"):
        return "To decline a case, raise NotImplementedError, or name its traits in skip=."
    wrong = [value for value in finding["values"] if _is_wrong(value)]
    errors = [abs(float(value["actual"]) - float(value["expected"])) for value in wrong]
    if not all(math.isfinite(float(value["expected"])) for value in finding["values"]):
        return ""
    if any(map(math.isnan, errors)):
        return (
            "convfuzz puts NaN in new memory and around each argument, so a NaN is most often an "
            "output that was never written, or a read out of bounds."
        )
    if not errors or arithmetic or finding["case"].get("dtype", "f32") != "f32":
        return ""
    # Exact data is whole numbers, where a mistake costs at least 1. Real data gives outputs near 2.
    scale = max(1, *(abs(float(value["expected"])) for value in finding["values"]))
    if max(errors) > min(0.1, scale / 256):
        return ""
    return (
        f"The largest error is only {max(errors):.2g}. If the function is meant to use tensor "
        'cores or a fast algorithm, say so with arithmetic="tf32", "winograd" or "fft".'
    )
