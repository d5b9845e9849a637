"""Carries a live function, such as a closure or a notebook's, to the worker in a file.

The file holds up to two pickles. The first has the code and globals of the function's own module
by value, as they are now. A library handle or a compiled kernel cannot travel so, and for those the
second names that module's globals, which the worker gets by importing the module's file.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import io
import linecache
import marshal
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from convfuzz.function.target import Target, home_of, import_file, source_of

_PLAIN = (type(None), bool, int, float, str, bytes, tuple)
_TRITON_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, sink: io.BytesIO, by_name: dict[int, tuple[str, str]]) -> None:
        super().__init__(sink)
        self._by_name = by_name

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        if isinstance(value, ctypes.CDLL) and id(value) not in self._by_name:
            raise pickle.PicklingError(f"{value!r} is a handle that only this process can use")
        return self._by_name.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # cloudpickle drops the file's name, but a kernel's compiler reads its source.
            return _code, (marshal.dumps(value), _source_in_memory(value.co_filename))
        if (type(value).__module__, type(value).__name__) == ("triton.runtime.jit", "JITFunction"):
            # It holds a lock and compiled code, and a notebook has no file to import it from.
            options = {key: getattr(value, key) for key in _TRITON_OPTIONS if hasattr(value, key)}
            return functools.partial(sys.modules["triton"].jit, **options), (value.fn,)
        return super().reducer_override(value)


def _source_in_memory(filename: str) -> list[str]:
    """A notebook's cell is only in the cache of source lines."""
    return [] if Path(filename).is_file() else linecache.getlines(filename)


def _code(marshalled: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    if lines:
        linecache.cache[code.co_filename] = (sum(map(len, lines)), None, lines, code.co_filename)
    return code


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: tuple[str, str]) -> Any:
        return getattr(import_file(name[0]), name[1])


@contextlib.contextmanager
def _by_value(module: ModuleType | None) -> Iterator[None]:
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _is_installed(file: Path) -> bool:
    library = Path(sysconfig.get_path("stdlib")).resolve()
    return library in file.parents or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def pack(target: Target, path: Path) -> None:
    module = home_of(target.callable)
    file = source_of(module) if module else None
    own = module if file and not _is_installed(file) else None
    ways: list[dict[int, tuple[str, str]]] = [{}]
    if own:
        names = vars(own).items()
        ways.append({id(v): (str(file), k) for k, v in names if not isinstance(v, _PLAIN)})
    pickles, errors = [], []
    for by_name in ways:
        try:
            with _by_value(own):
                _Pickler(sink := io.BytesIO(), by_name).dump(target)
            pickles.append(sink.getvalue())
        except Exception as error:  # An object's own `__reduce__` may raise anything.
            errors.append(error)
    if not pickles:
        raise TypeError(
            f"{target.name} cannot be sent to a worker process: {errors[-1]}. Make that object "
            "at the top level of the function's file, or inside the function"
        ) from errors[-1]
    path.write_bytes(pickle.dumps((sys.path, pickles)))


def unpack(path: Path) -> Target:
    folders, (*earlier, last) = pickle.loads(path.read_bytes())
    sys.path[:] = [*folders, *(folder for folder in sys.path if folder not in folders)]
    for data in earlier:
        with contextlib.suppress(Exception):
            return _load(data)
    return _load(last)


def _load(data: bytes) -> Target:
    target: Target = _Unpickler(io.BytesIO(data)).load()
    return target
