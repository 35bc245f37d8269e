"""Whether a shift comes from different people speaking, or from the same people differently."""

from collections.abc import Sequence

from ...schemas.alerts import Speakers
from ...schemas.settings.alerts import IdeologyShift
from ..results.speakers import Moves, read_moves
from ..results.sql import Ask
from .episodes import Event, Fired
from .judge import Judge

SURE = 2  # standard errors
MOST = 2 / 3  # of the whole move


def with_speakers(ask: Ask, events: Sequence[Event], judge: Judge) -> list[Event]:
    def explained(event: Event) -> Event:
        rule = judge.rules.get(event.rule)
        if not (isinstance(event, Fired) and isinstance(rule, IdeologyShift)):
            return event
        first = event.started_at - judge.settings.baseline_windows * judge.width
        moves = read_moves(ask, event.topic, first, event.started_at, event.at)
        enough = moves.stayers >= rule.min_authors
        return event._replace(speakers=speakers(moves, judge.side(event)) if enough else None)

    return [*map(explained, events)]


def speakers(moves: Moves, side: int) -> Speakers | None:
    """By how much of the move to this side (-1 or 1) is made by those who were there before.

    >>> [speakers(Moves(0.3, 100, move, 0.03), 1) for move in (0.28, 0.15, 0.01)]
    ['same', 'both', 'different']
    >>> speakers(Moves(0.3, 100, 0.2, 0.15), 1) is None
    True
    """
    whole, own, reach = side * moves.of_all, side * moves.of_stayers, SURE * moves.error
    moved, fell_short = own - reach > 0, own + reach < whole
    if whole <= 0:
        return None
    if moved and own >= MOST * whole:
        return "same"
    if fell_short and own <= (1 - MOST) * whole:
        return "different"
    return "both" if moved and fell_short else None
