"""Makes new memory hold NaN, so that an output that was never written is wrong every time.

Otherwise an allocator hands back the block that the last call filled with the right answer.
"""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

_M_PERTURB = -6  # From malloc.h.
# glibc fills new memory with the complement of the low byte, and all ones is NaN in every type.
_ALL_ONES = 0x100
# Blocks of up to 1 KiB that come from this cache are not filled, and minimal cases are that small.
_NO_THREAD_CACHE = "glibc.malloc.tcache_count=0"
_SET_HANDLER = 304  # The place of `PyDataMem_SetHandler` in NumPy's table of C functions.
_HANDLER_NAME = b"mem_handler"


def heap_environment() -> dict[str, str]:
    """What a process must have in its environment from its start for `poison_heap` to hold."""
    tunables = os.environ.get("GLIBC_TUNABLES", "").split(":")
    kept = [tunable for tunable in tunables if tunable and tunable != _NO_THREAD_CACHE]
    return {"GLIBC_TUNABLES": ":".join([*kept, _NO_THREAD_CACHE])}


def poison_heap() -> None:
    ctypes.CDLL(None).mallopt(_M_PERTURB, _ALL_ONES)
    _bypass_numpy_cache()


def poison_torch(torch: Any) -> None:
    """In this mode PyTorch fills `empty` with NaN, on every device and from C++ too."""
    torch.set_deterministic_debug_mode("warn")


class _Handler(ctypes.Structure):
    """NumPy's `PyDataMem_Handler`. Its allocator is laid out as Python's `PyMemAllocatorEx`."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("allocator", ctypes.c_void_p * 5),
    )


def _bypass_numpy_cache() -> None:
    """NumPy keeps small blocks for itself. This sends it to `malloc` each time, as in NEP 49."""
    import numpy as np

    core = "_core" if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else "core"
    table_capsule = sys.modules[f"numpy.{core}._multiarray_umath"]._ARRAY_API
    pointer, text, value = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object

    def python(name: str, *types: Any) -> Any:
        return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))

    # Never freed: arrays use it until the process ends.
    address = python("PyMem_RawMalloc", pointer, ctypes.c_size_t)(ctypes.sizeof(_Handler))
    handler = _Handler.from_address(address)
    handler.name, handler.version = b"convfuzz", 1
    python("PyMem_GetAllocator", None, ctypes.c_int, pointer)(0, handler.allocator)  # The raw one.
    capsule = python("PyCapsule_New", value, pointer, text, pointer)(address, _HANDLER_NAME, None)
    table = python("PyCapsule_GetPointer", ctypes.POINTER(pointer), value, text)(
        table_capsule, None
    )
    ctypes.PYFUNCTYPE(value, value)(table[_SET_HANDLER])(capsule)
