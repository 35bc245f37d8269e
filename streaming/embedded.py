"""The embedded runner: source, text stage and scorer in one process."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress

from ..schemas.batches import Receipt
from ..schemas.errors import InputError
from .clock import MINUTE, wall_time
from .processor import usable_cores
from .scorer import Scorer
from .sources import Source
from .stages import TermsBatch

READ_AHEAD = 6  # batches
IDLE_SECONDS = 0.05
LIVE_PAUSE_SECONDS = 2.0
HELD_REJECTS = 100_000

Step = TermsBatch | Exception | None  # `None` while nothing is ready
Steps = Generator[Step, None, None]


def run_embedded(
    source: Source,
    scorer: Scorer,
    stop: threading.Event | None = None,
    on_batch: Callable[[TermsBatch], None] = lambda batch: None,
) -> bool:
    """Score and commit the source until it ends, which returns true, or `stop` is set."""
    stop = stop or threading.Event()
    known, readable, opening = scorer.positions, source.live, Receipt()
    steps, ended = _analysed(source, scorer), True
    # On one core a second thread only spoils the caches. A feed needs one, as it may block.
    threaded, heard = source.live or source.streamed or usable_cores() > 1, None
    with closing(_read_ahead(steps) if threaded else steps) as batches:
        for batch in batches:
            if stop.is_set():
                ended = False
                break
            if isinstance(batch, Exception):
                if readable:
                    scorer.commit()
                raise batch
            if batch:
                if not readable and len(opening.rejects) < HELD_REJECTS:
                    opening.merge(batch.receipt)
                readable |= bool(len(batch.posts) or len(batch.notices) or batch.receipt.passed)
                scorer.add(batch)
                on_batch(batch)
                heard = time.monotonic() if len(batch.posts) else heard
            if source.streamed and heard:
                _notice_feed(scorer, time.monotonic() - heard)
            # Positions wait for a readable record, so the file can still be read another way.
            if readable or len(opening.rejects) >= HELD_REJECTS:
                scorer.commit_if_due()
    if source.streamed:
        scorer.set_live(source.live)
    resumed = bool(known) and opening.positions.keys() <= known.keys()
    if readable or resumed:
        scorer.commit(final=ended)
    elif ended:
        raise _nothing_readable(opening)
    return ended


def _notice_feed(scorer: Scorer, pause: float) -> None:
    """A pipe or a generator is live input once its posts are new, or it keeps the run waiting."""
    if (scorer.clock.reached or 0) > wall_time() - MINUTE:
        scorer.listen("pipe")
        scorer.set_live(True)
    elif pause >= LIVE_PAUSE_SECONDS:
        scorer.set_live(True)


def _analysed(source: Source, scorer: Scorer) -> Steps:
    try:
        stage = scorer.text_stage()
        with closing(source.batches(scorer.positions)) as batches:
            for batch in batches:
                stage = scorer.text_stage(stage)
                yield stage(batch)
    except Exception as error:
        yield error


def _read_ahead(steps: Steps) -> Steps:
    """Take the steps on a second thread, and so on a second core."""
    ready: queue.Queue[Step] = queue.Queue(READ_AHEAD)
    abandoned = threading.Event()

    def read() -> None:
        with closing(steps):
            for step in itertools.chain(steps, [None]):
                while not abandoned.is_set():
                    with suppress(queue.Full):
                        ready.put(step, timeout=IDLE_SECONDS)
                        break
                if abandoned.is_set():
                    return

    reader = threading.Thread(target=read, name="reader", daemon=True)
    reader.start()
    try:
        while True:
            try:
                if (step := ready.get(timeout=IDLE_SECONDS)) is None:
                    return
            except queue.Empty:
                step = None
            yield step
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
