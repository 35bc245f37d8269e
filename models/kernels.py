"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def bare(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, njit(**options)(function))


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))
