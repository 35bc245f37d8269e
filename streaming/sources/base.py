"""What a source is made of: files, tables in memory, pipes and live feeds."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from typing import Protocol

from ...schemas.batches import PostBatch

BATCH_POSTS = 32_768
HEARTBEAT_SECONDS = 0.1

Reading = Generator[PostBatch | None]


class Part(Protocol):
    live: bool

    def read(self, positions: Mapping[str, str]) -> Reading:
        """Batches from the stored position on, and None whenever nothing has arrived."""

    def progress(self) -> tuple[int, int | None]: ...


class Rereadable(ABC):
    """A part that need not be kept open, since it can be read again."""

    @abstractmethod
    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        """`among` so many parts that are read at once, it takes a smaller share of memory."""
