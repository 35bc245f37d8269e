"""The one way in which hot loops are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

_FOLDER = sorted(Path(__file__).parent.glob("*.py"))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    return _compiled(function, _Cache(function))


def bare(function: Function) -> Function:
    """A kernel that allocates nothing. It counts no references to arrays, and loads sooner."""
    return _compiled(function, _BareCache(function), _nrt=False)


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


def _compiled(function: Function, kept: "_Cache", **options: bool) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = kept
    return cast(Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function = function

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba watches only the kernel's own file, but helpers and constants are compiled in."""
        return super()._index_key(signature, codegen), digest(self._function)


class _BareCache(_Cache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first loading Numba's compiler and runtime, which only slows the start."""
        return self._load_overload(signature, context)


@cache
def digest(function: Callable[..., Any]) -> str:
    """Changes with the function's file, this folder, and each helper or constant that it names."""
    parts: list[object] = [_file_digest(path) for path in (inspect.getfile(function), *_FOLDER)]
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
