"""The memory of the watched terms and the live stories, in arrays of fixed size, and its upkeep."""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Indices, Ints, Keys
from ..compiled.kernels import bare, inline
from ..compiled.lanes import WIDTH
from .surges import LONGEST_HISTORY, PINNED, Terms, leak_of, place_of, uses_of

PLACES = 4096  # for watched terms, and as many for stories; the first of each is never used
WATCH_FROM = 4  # a run's score; below a story's bar, so that its company is known by then

# A key's score leaks at this many times its usual rate, plus the second, and stops at the third.
KEY_LEAK, SLOWEST_KEY, HIGHEST_SCORE = 2.0, 1 / 50_000, 20
FIRST_TRUST, MOST_TRUST = 5, 20  # a story or key has trust from its good posts, and ends without
GUESSED, TRUSTED, DOUBTED = 1, 2, 3  # in `guessed`; the last two once the opening is over
WORDS = 3 * WIDTH  # that a story keeps count of
VOTE = 4  # what a use adds to such a count; each word that finds no room takes 1 off the least

WATCH = np.dtype(
    [
        ("term", np.uint32),
        ("story", np.uint32),  # its place, if this is a key
        ("posts", np.int32),  # 0 for a free place
        ("plain", np.int32),  # those where it stood outside hashtags
        ("since", np.int64),  # the number of the post at which watching began
        ("first", np.uint64),
        ("second", np.uint64),
        ("guessed", np.int64),  # not 0 if the term's usual rate is a guess
        ("trust", np.float32),  # of a key other than the lead: that it still goes with the lead
        ("doubt", np.float32),  # what each use takes off that
    ]
)
# How often a watched term has met a story; then its, the story's and all posts when it first did.
MEETING = np.dtype(
    [(name, np.int32) for name in ("story", "id", "posts", "own", "theirs", "is_news")]
    + [("at", np.uint32), ("spare", np.int32)]
)
STORY = np.dtype(
    [
        ("id", np.int64),  # 0 for a free place
        ("lead", np.int64),  # its place among the watched terms; 0 once the story has ended
        ("posts", np.int64),  # with any of its keys
        ("since", np.int64),
        ("born_at", np.int64),
        ("heir", np.int64),  # the id of the story that it merged into
        ("merged_at", np.int64),
        ("first", np.uint64),  # the words of its lead
        ("second", np.uint64),
        ("asked", np.uint64),  # a bit for each person whose post was asked for a label
        ("voters", np.int64),
        ("counted", np.float32),  # the posts whose words it has counted, halved now and then
        ("trust", np.float32),  # that its posts are still on its subject
    ]
)
CLOCK = np.dtype(
    [(name, np.int64) for name in ("posts", "history", "next_watch", "next_story")]
)  # `history` is `posts`, but halved with the counts; the others are where to seek a free place


class Memory(NamedTuple):
    terms: Terms
    watched: Array  # of `WATCH`
    meetings: Array  # per watched term: a few of `MEETING`
    stories: Array  # of `STORY`
    words: Keys  # per story: `WORDS` of its commonest
    votes: Indices  # for each of those
    clock: Array  # one `CLOCK`

    @classmethod
    def empty(cls) -> Self:
        return cls(
            Terms.empty(),
            np.zeros(PLACES, WATCH),
            np.zeros((PLACES, 6), MEETING),
            np.zeros(PLACES, STORY),
            np.zeros(PLACES * WORDS, np.uint64),
            np.zeros(PLACES * WORDS, np.int32),
            np.array([(0, 0, 1, 1)], CLOCK),
        )

    def arrays(self) -> dict[str, Array]:
        return self.terms._asdict() | dict(zip(self._fields[1:], self[1:], strict=True))


class Rules(NamedTuple):
    min_posts: int
    surge: float
    typicality: float


@inline
def begin_watch(memory: Memory, term: Any, first: np.uint64, second: np.uint64) -> None:
    clock, watched = memory.clock[0], memory.watched
    for _ in range(64):  # with so many taken in a row, there are enough
        clock.next_watch = clock.next_watch % (PLACES - 1) + 1
        if not watched[clock.next_watch].posts:
            break
    if not watched[clock.next_watch].posts:
        watch = watched[clock.next_watch]
        watch.term, watch.first, watch.second = term, first, second
        watch.posts, watch.plain, watch.guessed, watch.since = 1, 0, 0, clock.posts
        for meeting in memory.meetings[clock.next_watch]:
            meeting.posts = meeting.id = 0
        memory.terms.runs[term].watch = clock.next_watch
        memory.terms.uses[term] |= PINNED


@inline
def end_watch(memory: Memory, place: int) -> None:
    watch = memory.watched[place]
    memory.terms.uses[watch.term] &= PINNED - 1
    memory.terms.runs[watch.term].score *= not watch.guessed
    memory.terms.runs[watch.term].watch = watch.posts = watch.story = 0


@inline
def surge_of(memory: Memory, watch: Any) -> float:
    """A term's rate since it has been watched, as a multiple of its usual one."""
    span = memory.clock[0].posts - watch.since + 1
    return float(watch.posts / span / memory.terms.runs[watch.term].usual)


@bare
def propose(memory: Memory, keys: Keys, usual: Array) -> None:
    """Watch these words as if they had been that rare until now."""
    for at, key in enumerate(keys):
        term = place_of(memory.terms, key)
        if memory.terms.uses[term] < PINNED:
            guess_rate(memory, term, key, usual[at])


@bare
def guess_rate(memory: Memory, term: Any, key: np.uint64, usual: Any) -> None:
    run = memory.terms.runs[term]
    run.last, run.score, run.voices, run.usual = memory.clock[0].posts, WATCH_FROM, 0, usual
    begin_watch(memory, term, key, np.uint64(0))
    if run.watch:
        memory.watched[run.watch].guessed = GUESSED
    else:
        run.score = 0


def doubt_guesses(memory: Memory, names: list[int]) -> None:
    """A guessed lead that is no name may be an everyday word: most of its posts must be typical."""
    watched, stories = memory.watched, memory.stories
    guesses = np.flatnonzero((watched["guessed"] > 0) & (watched["posts"] > 0))
    homes = watched["story"][guesses]
    watched["guessed"][guesses] = np.where(np.isin(stories["id"][homes], names), TRUSTED, DOUBTED)
    memory.terms.runs["score"][watched["term"][guesses[homes == 0]]] = 0


def telling_words(memory: Memory, places: Ints) -> Array:
    """For each counted word of these stories, how much it says of the story; 0 for a stray."""
    telling = np.zeros((len(places), WORDS))
    _tell(memory, places, telling)
    return telling


@bare
def _tell(memory: Memory, places: Ints, telling: Array) -> None:
    for row, place in enumerate(places):
        for word in range(WORDS):
            key, count = (
                memory.words[place * WORDS + word],
                memory.votes[place * WORDS + word] / VOTE,
            )
            if count >= 3:
                rate = uses_of(memory.terms, key) / memory.clock[0].history
                telling[row, word] = count * np.log(
                    count / memory.stories[place].counted / (rate + 1e-6)
                )


def end_stories(memory: Memory, room: int) -> Ints:
    """The places of the stories that are over, or are the quietest of more than `room`."""
    places = np.flatnonzero(memory.stories["id"])
    leads = memory.stories["lead"][places]
    left = np.where(leads > 0, _scores(memory)[leads], 0)
    left[np.argsort(-left, kind="stable")[room:]] = 0
    memory.stories["lead"][places[left <= 0]] = 0
    return places[left <= 0]


def clear_up(memory: Memory, ended: Ints) -> None:
    """Free the places of these stories, and of the terms that have lapsed."""
    terms, watched, clock = memory.terms, memory.watched, memory.clock[0]
    memory.stories[ended] = 0
    memory.words.reshape(-1, WORDS)[ended] = memory.votes.reshape(-1, WORDS)[ended] = 0
    orphans = (watched["story"] > 0) & (memory.stories["id"][watched["story"]] == 0)
    lapsed = np.flatnonzero((watched["posts"] > 0) & (orphans | (_scores(memory) <= 0)))
    freed = watched["term"][lapsed]
    terms.uses[freed] &= PINNED - 1
    terms.runs["watch"][freed] = 0
    terms.runs["score"][freed] = np.minimum(terms.runs["score"][freed], WATCH_FROM - 2) * (
        watched["guessed"][lapsed] == 0
    )
    watched[lapsed] = 0
    clock["next_story"] = 1
    if clock["history"] > LONGEST_HISTORY:
        terms.halve()
        clock["history"] //= 2


def _scores(memory: Memory) -> Array:
    """What is left of each watched term's score by now."""
    watched = memory.watched
    runs = memory.terms.runs.take(watched["term"])
    leaks = np.where(
        watched["story"] > 0,
        KEY_LEAK * runs["usual"] + SLOWEST_KEY,
        leak_of.py_func(runs["usual"], watched["second"] != 0),  # type: ignore[attr-defined]
    )
    left: Array = runs["score"] - leaks * (memory.clock["posts"].astype(np.uint32) - runs["last"])
    return left
