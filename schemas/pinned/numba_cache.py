"""Numba's disk cache, with a key of our own and a quicker way to load."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


def compiled(
    function: Callable[..., Any], key: Callable[[], str], *, allocates: bool, **options: Any
) -> Any:
    """As `njit(cache=True)`, but compiled afresh whenever `key()` changes.

    Numba watches only the function's own file, though helpers and constants are compiled in.
    """
    dispatcher = njit(_nrt=allocates, **options)(function)
    dispatcher._cache = (_Cache if allocates else _BareCache)(function, key)
    return dispatcher


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], key: Callable[[], str]) -> None:
        super().__init__(function)
        self._key = key

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._key()


class _BareCache(_Cache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first loading Numba's compiler and runtime, which only slows the start."""
        return self._load_overload(signature, context)
