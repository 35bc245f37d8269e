"""The embedded runner: source, text stage and scorer in one process."""

import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress

from ..schemas.batches import Receipt
from ..schemas.errors import InputError
from .scorer import Scorer
from .sources import Source
from .stages import TermsBatch

READ_AHEAD = 3  # batches
IDLE_SECONDS = 0.05
HELD_REJECTS = 100_000


def run_embedded(
    source: Source,
    scorer: Scorer,
    stop: threading.Event | None = None,
    on_batch: Callable[[TermsBatch], None] = lambda batch: None,
) -> bool:
    """Score and commit the source until it ends, which returns true, or `stop` is set."""
    stop = stop or threading.Event()
    known, readable, opening = scorer.positions, source.live, Receipt()
    with closing(_read_ahead(source, scorer, stop)) as batches:
        for batch in batches:
            if isinstance(batch, BaseException):
                if readable:
                    scorer.commit()
                raise batch
            if batch:
                if not readable and len(opening.rejects) < HELD_REJECTS:
                    opening.merge(batch.receipt)
                readable |= bool(len(batch.posts) or len(batch.notices) or batch.receipt.passed)
                scorer.add(batch)
                on_batch(batch)
            # Positions wait for a readable record, so the file can still be read another way.
            if readable or len(opening.rejects) >= HELD_REJECTS:
                scorer.commit_if_due()
    resumed = bool(known) and opening.positions.keys() <= known.keys()
    ended = not stop.is_set()
    if readable or resumed:
        scorer.commit(final=ended)
    elif ended:
        raise _nothing_readable(opening)
    return ended


def _read_ahead(
    source: Source, scorer: Scorer, stop: threading.Event
) -> Generator[TermsBatch | BaseException | None, None, None]:
    """Read and analyse on a second thread, which can use a second core. `None` is an idle tick."""
    ready: queue.Queue[TermsBatch | BaseException | None] = queue.Queue(READ_AHEAD)
    abandoned = threading.Event()

    def hand_over(item: TermsBatch | BaseException | None) -> None:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=IDLE_SECONDS)
                return

    def read() -> None:
        try:
            stage = scorer.text_stage()
            with closing(source.batches(scorer.positions)) as batches:
                for batch in batches:
                    hand_over(stage(batch))
                    if abandoned.is_set():
                        return
            hand_over(None)
        except BaseException as error:
            hand_over(error)

    reader = threading.Thread(target=read, name="reader", daemon=True)
    reader.start()
    try:
        while not stop.is_set():
            try:
                if (item := ready.get(timeout=IDLE_SECONDS)) is None:
                    return
            except queue.Empty:
                item = None
            yield item
    finally:
        abandoned.set()
        reader.join(timeout=5)


def _nothing_readable(opening: Receipt) -> InputError:
    if not opening.rejects:
        return InputError("The input holds no record. Check that it is the right file.")
    first = opening.rejects[0]
    return InputError(
        f"The input holds no readable record ({first.place}: {first.reason}). Check the file, or "
        "describe it with --format or --columns."
    )
