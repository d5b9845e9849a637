from __future__ import annotations

import itertools
from pathlib import Path
from typing import Callable

import pytest

from convfuzz.excerpt import Definition, Excerpt, excerpt

Cut = Callable[..., Excerpt]
_NUMBERS = itertools.count()

GEOMETRY = '''"""Not copied."""
from __future__ import annotations

import json
import math
from os import path, sep

from convfuzz.tensor import Array

UNUSED = json.dumps(1)
# Of a full turn.
ANGLE = 2 * math.pi


def arc(
    radius: Array,
    turns: float = 1,
) -> Array:
    # No chord.
    json = radius * ANGLE  # type: ignore[operator]
    return json * turns, sep


print("never copied")
'''


@pytest.fixture
def cut(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Cut:
    """Takes `names` such as "a.f" from a new package, whose modules are given by keyword."""

    def from_package(*names: str, **modules: str) -> Excerpt:
        (package := tmp_path / f"excerpted{next(_NUMBERS)}").mkdir()
        for module, source in {"__init__": "", **modules}.items():
            (package / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return excerpt(frozenset(Definition(*f"{package.name}.{n}".rsplit(".", 1)) for n in names))

    return from_package


def test_a_function_comes_with_its_comments_and_only_what_it_uses(cut: Cut) -> None:
    found = cut("a.arc", a=GEOMETRY)
    assert found.imports == ("import math", "from os import sep")
    assert found.definitions == (
        "# Of a full turn.\nANGLE = 2 * math.pi",
        "def arc(radius, turns=1):\n"
        "    # No chord.\n"
        "    json = radius * ANGLE\n"
        "    return json * turns, sep",
    )


def test_what_is_imported_from_the_package_or_convfuzz_is_copied_first(cut: Cut) -> None:
    user = "from convfuzz.blame import SCRIPT_NAME\nfrom .b import Base\n\n"
    user += "class Derived(Base):\n    name = SCRIPT_NAME\n"
    found = cut("a.Derived", a=user, b="class Base:\n    pass\n")
    assert found.imports == ()
    names: dict[str, object] = {}
    exec("\n".join(found.definitions), names)
    assert names["Derived"].name == "repro.py"


def test_functions_that_call_each_other_are_copied_once(cut: Cut) -> None:
    source = "def f():\n    return g()\n\ndef g():\n    return f()\n"
    assert len(cut("a.f", a=source).definitions) == 2


def test_what_prepares_an_import_stays_before_it(cut: Cut) -> None:
    source = "import os\nos.getcwd()\nimport json  # noqa: F401\nimport re\nX = 1\n"
    assert cut("a.X", a=source).imports == ("import os", "os.getcwd()", "import json")


def test_a_name_that_two_modules_define_is_an_error(cut: Cut) -> None:
    with pytest.raises(ValueError, match="both define X"):
        cut("a.X", "b.X", a="X = 1\n", b="X = 2\n")


def test_a_name_that_cannot_be_copied_is_an_error(cut: Cut) -> None:
    with pytest.raises(ValueError, match="has no X at its top level"):
        cut("a.f", a="if True:\n    X = 1\n\ndef f():\n    return X\n")
