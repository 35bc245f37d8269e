"""The one way in which hot loops are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import is_jitted

from ...schemas.pinned import numba_cache

Function = TypeVar("Function", bound=Callable[..., Any])

_PLUMBING = [
    *sorted(Path(__file__).parent.glob("*.py")),
    *sorted(Path(numba_cache.__file__).parent.glob("numba_*.py")),
]


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    return _compiled(function, allocates=True)


def bare(function: Function) -> Function:
    """A kernel that allocates nothing. It counts no references to arrays, and loads sooner."""
    return _compiled(function, allocates=False)


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


def _compiled(function: Function, allocates: bool) -> Function:
    key = partial(digest, function)
    made = numba_cache.compiled(function, key, allocates=allocates, nogil=True, error_model="numpy")
    return cast(Function, made)


@cache
def digest(function: Callable[..., Any]) -> str:
    """Changes with the function's file, the plumbing, and each helper or constant that it names."""
    parts: list[object] = [_file_digest(path) for path in (inspect.getfile(function), *_PLUMBING)]
    for name in function.__code__.co_names:
        value: Any = function.__globals__.get(name)
        if is_jitted(value) and value.py_func is not function:
            parts.append(digest(value.py_func))
        elif isinstance(value, int | float | tuple | np.generic):
            parts.append(value)
        elif isinstance(value, np.ndarray):
            parts.append(value.tobytes())
        elif isinstance(value, type):
            parts.append(getattr(value, "_fields", None))  # a named tuple's layout
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _file_digest(path: Path | str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
