"""Finds the function or class under test from its name: FILE.py:NAME or package.module:NAME."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import keyword
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

SOLUTION = "ModelNew"  # KernelBench's name for the class under test.


@dataclass(frozen=True)
class Origin:
    """How a program imports a target."""

    folder: str  # To put on the path, if any.
    module: str
    attribute: str


@dataclass(frozen=True)
class Target:
    callable: Any
    name: str  # An identifier.
    origin: Origin | None = None  # A closure or a notebook's function has none.
    # The `Model` and `get_init_inputs` beside a KernelBench solution.
    model: Any = None
    model_arguments: Callable[[], list[Any]] | None = None

    @classmethod
    def of(cls, value: Any) -> Target:
        if not callable(value):
            raise TypeError(f"{value!r} is not a function or a class")
        name = getattr(innermost(value), "__name__", type(value).__name__)
        origin, module = None, home_of(value)
        if module and getattr(module, name, None) is value and (file := source_of(module)):
            folder, dotted = _place_of(file)
            origin = Origin(str(folder), dotted, name)
        return cls._beside(vars(module) if module else {}, value, name, origin)

    @classmethod
    def named(cls, spec: str) -> Target:
        """A file's name alone means its KernelBench solution."""
        if spec.endswith(".py"):
            spec += f":{SOLUTION}"
        place, _, attribute = spec.rpartition(":")
        if not place or not attribute:
            raise ValueError(f'"{spec}" names no function; write FILE.py:NAME or module:NAME')
        if place.endswith(".py"):
            folder, dotted = _place_of(Path(place).resolve())
            module, origin = import_file(place), Origin(str(folder), dotted, attribute)
        else:
            module, origin = importlib.import_module(place), Origin("", place, attribute)
        try:
            value = functools.reduce(getattr, attribute.split("."), module)
        except AttributeError:
            raise ValueError(f'{place} defines no "{attribute}"') from None
        if not callable(value):
            raise TypeError(f"{spec} is not a function or a class")
        return cls._beside(vars(module), value, attribute.rpartition(".")[2], origin)

    @classmethod
    def _beside(
        cls, names: Mapping[str, Any], value: Any, name: str, origin: Origin | None
    ) -> Target:
        if not name.isidentifier() or keyword.iskeyword(name):
            name = "function"
        if name == SOLUTION and "Model" in names:
            return cls(value, name, origin, names["Model"], names.get("get_init_inputs"))
        return cls(value, name, origin)


def innermost(value: Any) -> Any:
    while isinstance(value, functools.partial):
        value = value.func
    return value


def home_of(value: Any) -> ModuleType | None:
    return sys.modules.get(getattr(innermost(value), "__module__", None) or "")


def source_of(module: ModuleType) -> Path | None:
    file = Path(getattr(module, "__file__", None) or "")
    return file.resolve() if file.suffix == ".py" and file.is_file() else None


def _place_of(file: Path) -> tuple[Path, str]:
    """The folder above a file's packages, and the file's dotted name from there."""
    folder, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    return folder, ".".join(parts)


@functools.cache
def import_file(path: str) -> ModuleType:
    """Imports a file so that it can import its neighbours, and they it."""
    file = Path(path).resolve()
    if not file.is_file():
        raise ValueError(f"there is no file {path}")
    folder, name = _place_of(file)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    if name in sys.modules and source_of(sys.modules[name]) == file:
        return sys.modules[name]
    if name in sys.modules:
        name += "_under_test"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
