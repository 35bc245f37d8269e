"""The one way in which hot loops are compiled."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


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
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba watches only the kernel's own file, but helpers and constants are compiled in."""
        return super()._index_key(signature, codegen), _models_digest()


class _BareCache(_Cache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first loading Numba's compiler and runtime, which only slows the start."""
        return self._load_overload(signature, context)


@cache
def _models_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
