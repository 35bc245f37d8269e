"""Tuning that suits a process of Hustings' own, and that a library must not do to its host."""

import atexit
import ctypes
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _Hidden(NamedTuple):
    """On `sys.meta_path`, makes a module look as if it were not installed."""

    module: str

    def find_spec(self, name: str, *_: object) -> None:
        if name == self.module:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def take_over() -> None:
    gc.set_threshold(10_000)  # lower slows the imports; higher lets cycles hold large arrays
    # A commit lets go of the interpreter hundreds of times, and must not wait 5 ms for each return.
    sys.setswitchinterval(0.0005)
    # Arrow and DuckDB load pandas if it is there, only to ask whether a value is a data frame.
    sys.meta_path.insert(0, _Hidden("pandas"))
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it searches every package for them
    # Each batch needs buffers like the last one's, and fresh pages from the system are slow.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "-1")  # Arrow's allocator
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_ARENA_MAX, 1)  # so that one thread reuses what another frees


@contextmanager
def quick_exit() -> Iterator[None]:
    """Once threads have ended and exit handlers have run, memory is left to the system to free."""
    status: list[int] = []

    @atexit.register  # before the libraries' handlers, so it runs after them
    def leave() -> None:
        if status:
            with suppress(OSError):  # Python then reports it
                for stream in filter(None, (sys.stdout, sys.stderr)):  # a daemon may have none
                    stream.flush()
                os._exit(*status)

    try:
        yield
    except SystemExit as ending:
        status += [ending.code] if isinstance(ending.code, int) else []
        raise


@contextmanager
def tidy_ending() -> Iterator[None]:
    """SIGTERM and SIGHUP still end the process, but only after unfinished files are removed."""
    received = []

    def unwind(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        raise SystemExit(128 + number)

    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, unwind)
    try:
        yield
    finally:
        if received:  # a library may have turned the exit into an error of its own
            signal.raise_signal(received[0])
