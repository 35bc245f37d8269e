"""Stories: terms that surge, grouped by the posts that they share.

A term whose run has begun is *watched*. When its score reaches the bar, it becomes a *key* of the
story that it goes with, or leads a new story. A post belongs to the story whose keys it uses, so
chatter, which uses none, belongs to no story. A story ends when its lead is back to its usual
rate, or is used for something else.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys
from ..compiled.kernels import bare, inline
from ..compiled.lanes import WIDTH, bits, first_least, load, lowest
from .surges import (
    LONGEST_HISTORY,
    LONGEST_POST,
    PINNED,
    USE,
    Stems,
    Terms,
    advance,
    count_terms,
    elapse,
    leak_of,
    place_of,
    uses_of,
)
from .topic import Found, ask_for_label

PLACES = 4096  # for watched terms, and as many for stories; the first of each is never used
WATCH_FROM = 4  # the score
PATIENCE = 200  # uses; a watched term that is still no key after these is ordinary
LEAST_PLAIN = 0.15  # the share of a lead's uses that must be outside hashtags
PAIR_SHARE = 0.5  # a pair's rate must be this share of its rarer word's, to mean more than they do
STUFFED = 14  # words in hashtags; such a post says nothing about which terms go together
CROWDED = 4  # stories in one post; likewise

# A term goes with a story if each is in `MUTUAL` of the other's posts, and one in `MOST`.
MUTUAL, MOST = 0.4, 0.5
SHARED_WORD = 0.25  # enough for both, if the term and the lead have a word in common
WITHIN = 0.65  # a term with this share of its posts in one story is only a detail of it
# Terms that arose together, from next to nothing, need only meet far more often than by chance.
KIN_SHARE, KIN_LIFT, KIN_SURGE, KIN_POSTS = 0.1, 3, 25, 10_000
# A term is news to a story of this many posts if less than this share of them had it. If it takes
# the story over, the subject has changed.
SETTLED, FAMILIAR = 50, 0.1
OUTDO = 1.15  # times the lead's posts, for another key of a young story to take its place
FEWEST_SEEN = 6  # uses, to judge those shares
YOUNG_POSTS, YOUNG_FOR = 200, 3000  # a story may merge until it has as many posts, or is as old

KEY_LEAK, SLOWEST_KEY, HIGHEST_SCORE = 2.0, 1 / 50_000, 20
FIRST_TRUST, MOST_TRUST = 5, 20  # a story or key has trust from its good posts, and ends without
# A lead that was this rare, over at least this many posts, means its story wherever it stands.
DISTINCT, PROVEN_AFTER = 2e-4, 50_000
GUESSED, TRUSTED, DOUBTED = 1, 2, 3  # in `guessed`; the last two once the opening is over
_NEEDED = (0.0, 0.0, 0.22, 0.5)  # by `guessed`: the share of its posts that must be typical
HOT = 30  # so does one that is at this many times its usual rate
TELLING_SHARE, TELLING_LIFT = 0.04, 4  # of a word that is typical of a story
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


class Scratch(NamedTuple):
    """Working space for one post."""

    words: Array  # of `USE`
    rare: Array  # of `USE`
    evidence: Array  # per story; 0 between posts
    hits: Indices  # the stories whose keys it uses
    keys: Indices  # those keys, as places in `rare`
    rising: Indices  # its other watched terms, likewise

    @classmethod
    def empty(cls) -> Self:
        words, rare = np.zeros((2, 2 * LONGEST_POST + 1), USE)
        places = np.zeros((3, 2 * LONGEST_POST + 1), np.int32)
        return cls(words, rare, np.zeros(PLACES, np.float32), *places)


@bare
def assign_posts(
    memory: Memory,
    scratch: Scratch,
    rules: Rules,
    batch: Stems,
    posts: Indices,
    voices: Bytes,
    created_at: Ints,
    next_id: Ints,
    found: Found,
) -> None:
    """Give each of these posts of the batch its story, if any."""
    terms, watched, stories, clock = memory.terms, memory.watched, memory.stories, memory.clock[0]
    words, rare, evidence, hits, keys, rising = scratch
    for post in posts:
        clock.posts += 1
        clock.history += 1
        now, voice = clock.posts, voices[post]
        length, rares = count_terms(terms, batch, post, clock.history, words, rare)
        tagged = 0
        for at in range(length):
            tagged += words[at].tagged

        # 1. Move each rare term's run on, and add up the evidence of those that are keys.
        hit = keyed = risen = 0
        for at in range(rares):
            use = rare[at]
            run = terms.runs[use.term]
            if run.watch and watched[run.watch].story and _holds(memory, run, now):
                story = watched[run.watch].story
                hits[hit], keys[keyed] = story, at
                hit, keyed = hit + (evidence[story] == 0), keyed + 1
                evidence[story] -= np.log(run.usual + 1e-5) * (0.5 if use.tagged else 1.0)
                continue
            bit = (1 << voice % 16) * (not (use.tagged & (tagged >= STUFFED)))
            uses = terms.uses[use.term] & PINNED - 1
            is_new_run, counts = advance(run, use, uses, now, clock.history, bit)
            if not run.watch:
                if run.score >= WATCH_FROM:
                    _watch(memory, use.term, use.first, use.second)
            elif is_new_run:
                _unwatch(memory, run.watch)
            elif counts:
                watched[run.watch].posts += 1
                watched[run.watch].plain += not use.tagged
                rising[risen] = at
                risen += 1

        # 2. The post goes to the story with the most evidence.
        best, most, total = 0, np.float32(0), np.float32(0)
        for story in hits[:hit]:
            stories[story].posts += 1
            total += evidence[story]
            if evidence[story] > most:
                best, most = story, evidence[story]
            evidence[story] = 0
        if best:
            typical = _count_words(memory, best, words, length)
            found.story[post] = stories[best].id
            found.probability[post] = most / total * (1 - 0.5 ** (keyed / hit + typical))
            _check_keys(memory, scratch, rules, keyed, best, typical > 0, voice, post, found)

        # 3. Note which stories its terms meet, and decide on those that are due.
        met = hit if hit < CROWDED and tagged < STUFFED else 0
        for at in keys[: keyed if met > 1 else 0]:
            place = terms.runs[rare[at].term].watch
            led = stories[watched[place].story]
            if (
                place
                and led.lead == place
                and led.posts <= YOUNG_POSTS
                and now - led.since <= YOUNG_FOR
            ):
                _review(memory, place, hits[:met], created_at[post])
        for at in rising[:risen]:
            run = terms.runs[rare[at].term]
            for story in hits[:met]:
                _meet(memory, run.watch, story)
            is_due = run.score >= min(rules.min_posts, max(8, np.sqrt(now) / 4))
            if not (
                is_due
                or (
                    met
                    and watched[run.watch].posts > FEWEST_SEEN
                    and _is_fresh(memory, watched[run.watch])
                )
            ):
                continue
            born = _decide(memory, rules, rare[at], is_due, created_at[post], next_id)
            if born:
                for other in rising[:risen]:
                    _meet(memory, terms.runs[rare[other].term].watch, born)
                if not found.story[post]:
                    found.story[post], found.probability[post] = stories[born].id, 0.5


@inline
def _holds(memory: Memory, run: Any, now: int) -> bool:
    """Count the use of a key, unless it has lapsed."""
    place = run.watch
    story = memory.stories[memory.watched[place].story]
    elapse(run, now, KEY_LEAK * run.usual + SLOWEST_KEY)
    if run.score > 0 and story.lead and (story.lead == place or memory.watched[place].trust > 0):
        run.score = min(run.score + 1, HIGHEST_SCORE)
        return True
    watch, usual = memory.watched[place], run.usual
    is_split = watch.guessed == GUESSED and story.lead != place
    story.lead *= story.lead != place
    _unwatch(memory, place)
    if is_split:
        _guess(memory, watch.term, watch.first, usual)
        return False
    run.score = min(run.score, WATCH_FROM - 2)  # if it still surges, that is another story
    return False


@inline
def _watch(memory: Memory, term: Any, first: np.uint64, second: np.uint64) -> None:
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
def _unwatch(memory: Memory, place: int) -> None:
    watch = memory.watched[place]
    memory.terms.uses[watch.term] &= PINNED - 1
    memory.terms.runs[watch.term].score *= not watch.guessed
    memory.terms.runs[watch.term].watch = watch.posts = watch.story = 0


@inline
def _count_words(memory: Memory, place: int, words: Array, length: int) -> int:
    """Count a post's words in its story. Returns how many are typical of it, the lead's apart."""
    story, kept, votes, typical = memory.stories[place], memory.words, memory.votes, 0
    story.counted += 1
    first, history = place * WORDS, memory.clock[0].history
    for at in range(length):
        key, rate = words[at].first, words[at].uses / history
        if rate * TELLING_LIFT > 0.5 and key != story.first and key != story.second:
            continue
        own, weakest = np.uint64(0), first
        for lane in range(0, WORDS, WIDTH):
            own |= bits(load(kept, first + lane) == key) << np.uint64(lane)
        if own:
            votes[first + lowest(own)] = count = votes[first + lowest(own)] + VOTE
            needed = max(3, story.counted * max(TELLING_SHARE, TELLING_LIFT * rate))
            typical += (count >= needed * VOTE) & (key != story.first) & (key != story.second)
            continue
        for lane in range(first, first + WORDS, WIDTH):
            least = lane + first_least(load(votes, lane))
            weakest = least if votes[least] < votes[weakest] else weakest
        if votes[weakest] > VOTE:
            votes[weakest] -= 1
        else:
            kept[weakest], votes[weakest] = key, VOTE
    if story.counted >= 512:
        story.counted /= 2
        for at in range(first, first + WORDS):
            votes[at] >>= 1
    return typical


@inline
def _check_keys(
    memory: Memory,
    scratch: Scratch,
    rules: Rules,
    keyed: int,
    best: int,
    is_typical: bool,
    voice: int,
    post: int,
    found: Found,
) -> None:
    """A story must keep to its subject, and each of its keys to the lead."""
    runs, watched, now = memory.terms.runs, memory.watched, np.uint32(memory.clock[0].posts)
    for at in scratch.keys[:keyed]:
        use = scratch.rare[at]
        run = runs[use.term]
        watch = watched[run.watch]
        story = memory.stories[watch.story]
        watch.posts += watch.posts > 0 and watch.posts < PINNED
        if story.lead != run.watch:
            with_lead = runs[watched[story.lead].term].last == now
            watch.trust = min(watch.trust + with_lead - watch.doubt, MOST_TRUST / 2)
            if story.lead and story.posts <= YOUNG_POSTS:
                _vie_for_lead(memory, run.watch)
        elif watch.story == best:
            if use.tagged:
                story.trust -= rules.typicality * LEAST_PLAIN / 2
            else:
                is_distinct = run.usual < DISTINCT and story.since > PROVEN_AFTER
                is_hot = not watch.guessed and _surge(memory, watch) > HOT
                is_sure = is_typical or is_distinct or is_hot
                needed = max(rules.typicality, _NEEDED[watch.guessed])
                story.trust = min(story.trust + is_sure - needed, MOST_TRUST)
                ask_for_label(story, voice, use.first, use.second, post, found)
            story.lead *= story.trust > 0
            if not story.lead:
                run.score = 0


@inline
def _meet(memory: Memory, place: int, story: int) -> None:
    meetings, weakest = memory.meetings[place], 0
    for at in range(len(meetings)):
        if meetings[at].id == memory.stories[story].id:
            meetings[at].posts += 1
            return
        if meetings[at].posts < meetings[weakest].posts:
            weakest = at
    meeting = meetings[weakest]
    meeting.story, meeting.id, meeting.posts = story, memory.stories[story].id, 0
    meeting.own, meeting.theirs = memory.watched[place].posts, memory.stories[story].posts
    meeting.at, meeting.posts = memory.clock[0].posts, 1
    watch, counted = memory.watched[place], memory.stories[story].counted
    meeting.is_news = counted >= SETTLED
    for at in range(story * WORDS, (story + 1) * WORDS):
        if memory.words[at] == watch.first or memory.words[at] == watch.second:
            meeting.is_news &= memory.votes[at] < FAMILIAR * counted * VOTE


@bare
def _relate(memory: Memory, place: int) -> tuple[int, float, float, bool, bool]:
    """How a watched term stands to the stories that it has met.

    Returns the story that it goes with, or 0, and the share of each one's posts that have the
    other; whether it is a detail of some story; and whether it is too soon to tell.
    """
    watch, now = memory.watched[place], memory.clock[0].posts
    best, best_inside, best_cover, is_detail, too_soon = 0, 0.0, 0.0, False, False
    for meeting in memory.meetings[place]:
        story = memory.stories[meeting.story]
        if not meeting.posts or story.id != meeting.id or not story.lead:
            continue
        own, theirs = watch.posts - meeting.own, max(story.posts - meeting.theirs, 1)
        if own < FEWEST_SEEN:
            too_soon |= 2 * meeting.posts > own
            continue
        inside, cover = (meeting.posts - 1) / own, (meeting.posts - 1) / theirs
        less, lead = min(inside, cover), memory.watched[story.lead]
        alike = less >= MUTUAL and max(inside, cover) >= MOST
        if _share_a_word(watch, lead) and inside >= SHARED_WORD:
            alike |= cover >= MUTUAL / 2
            is_detail |= watch.second != 0
        alike &= meeting.posts > 3
        if abs(watch.since - story.since) < KIN_POSTS and inside >= KIN_SHARE:
            by_chance = own * theirs / max(np.uint32(now - meeting.at), 1)
            are_kin = _is_fresh(memory, watch) and _is_fresh(memory, lead)
            alike |= (
                are_kin and cover >= KIN_SHARE / 2 and meeting.posts >= 3 + KIN_LIFT * by_chance
            )
        if (meeting.is_news and cover >= MOST) or (
            inside < WITHIN and _is_broader(memory, watch, lead)
        ):
            continue
        is_detail |= inside >= WITHIN
        if alike and inside * cover > best_inside * best_cover:
            best, best_inside, best_cover = meeting.story, inside, cover
    return best, best_inside, best_cover, is_detail, too_soon


@inline
def _share_a_word(one: Any, other: Any) -> bool:
    in_other = one.second != 0 and (one.second == other.first or one.second == other.second)
    return bool(one.first == other.first or one.first == other.second or in_other)


@inline
def _surge(memory: Memory, watch: Any) -> float:
    """A term's rate since it has been watched, as a multiple of its usual one."""
    span = memory.clock[0].posts - watch.since + 1
    return float(watch.posts / span / memory.terms.runs[watch.term].usual)


@inline
def _is_broader(memory: Memory, watch: Any, other: Any) -> bool:
    """Of two words from the opening, whether the first is much the commoner, and so should lead."""
    uses = memory.terms.uses
    return bool(watch.guessed and uses[watch.term] - PINNED > 1.3 * (uses[other.term] - PINNED))


@inline
def _is_fresh(memory: Memory, watch: Any) -> bool:
    before = memory.terms.runs[watch.term].usual * memory.clock[0].history
    return bool(before < 5 or _surge(memory, watch) > KIN_SURGE)


@bare
def _decide(
    memory: Memory, rules: Rules, use: Any, is_due: bool, created_at: int, next_id: Ints
) -> int:
    """What becomes of a watched term. Until it `is_due`, it may only join a story.

    Returns the story that it begins, or 0.
    """
    run, clock = memory.terms.runs[use.term], memory.clock[0]
    place = run.watch
    watch = memory.watched[place]
    if not place or watch.story:
        return 0
    story, inside, cover, is_detail, too_soon = _relate(memory, place)
    surge = _surge(memory, watch)
    fit = surge >= rules.surge
    if use.second:
        fit &= surge * run.usual * clock.history >= PAIR_SHARE * use.uses
    if not story and not is_detail:
        fit &= watch.plain >= max(min(rules.min_posts, 10) / 2, LEAST_PLAIN * watch.posts)
    if not (is_due or (fit and story)):
        return 0
    if watch.posts < (PATIENCE if not fit else 3 * rules.min_posts if too_soon else 0):
        return 0
    if fit and story:
        _join(memory, place, story, inside, cover)
        return 0
    while clock.next_story < PLACES and memory.stories[clock.next_story].id:
        clock.next_story += 1
    if not fit or is_detail or clock.next_story == PLACES:
        run.score = fit  # a detail may yet outgrow its story, so what is usual stays as it is
        _unwatch(memory, place)
        return 0
    new = memory.stories[clock.next_story]
    new.id, new.since, new.born_at, new.trust = next_id[0], clock.posts, created_at, FIRST_TRUST
    new.lead, new.first, new.second, new.posts = place, use.first, use.second, 1
    watch.story, next_id[0] = clock.next_story, next_id[0] + 1
    return int(clock.next_story)


@inline
def _doubt(memory: Memory, place: int, inside: float) -> float:
    """A third of the share of a new key's posts that should have the story's lead."""
    story = memory.stories[place]
    return float(min(inside, 0.7) * min(memory.watched[story.lead].posts / story.posts, 1) / 3)


@inline
def _join(memory: Memory, place: int, story: int, inside: float, cover: float) -> None:
    """Make a term a key of a story. In a new story, a rarer word that is as widespread leads."""
    joined, runs = memory.stories[story], memory.terms.runs
    watch, lead = memory.watched[place], memory.watched[joined.lead]
    watch.story, watch.trust = story, FIRST_TRUST / 2
    watch.doubt = _doubt(memory, story, inside)
    is_rarer = 2 * runs[watch.term].usual < runs[lead.term].usual
    is_as_wide = cover >= max(MOST, inside) and not (watch.second or watch.guessed)
    if is_rarer and is_as_wide and joined.posts < YOUNG_POSTS // 4:
        _take_lead(memory, place, cover)


@bare
def _vie_for_lead(memory: Memory, place: int) -> None:
    """A young story is led, and so named, by a key that far more of its posts have than the lead."""
    watch = memory.watched[place]
    story = memory.stories[watch.story]
    lead = memory.watched[story.lead]
    own, theirs = _votes(memory, watch.story, watch), _votes(memory, watch.story, lead)
    is_part = not watch.second and _share_a_word(watch, lead)
    if own > OUTDO * theirs + 4 * VOTE and not is_part:
        _take_lead(memory, place, MOST)


@inline
def _votes(memory: Memory, story: int, watch: Any) -> int:
    """A story's count of a term's word, or of the rarer of its two."""
    first = second = 0
    for at in range(story * WORDS, (story + 1) * WORDS):
        first += memory.votes[at] * (memory.words[at] == watch.first)
        second += memory.votes[at] * (memory.words[at] == watch.second)
    return min(first, second) if watch.second else first


@inline
def _take_lead(memory: Memory, place: int, inside: float) -> None:
    """`inside` is the share of the former lead's posts that have the new one."""
    watch = memory.watched[place]
    story = memory.stories[watch.story]
    former = memory.watched[story.lead]
    former.trust, former.doubt = FIRST_TRUST / 2, min(inside, 0.7) / 3
    story.lead, story.first, story.second = place, watch.first, watch.second
    story.asked = story.voters = 0


@bare
def _review(memory: Memory, place: int, hits: Indices, now: int) -> None:
    """Merge a young story with one that its lead goes with. The larger lives on."""
    own = memory.watched[place].story
    story = memory.stories[own]
    for other in hits:
        if other != own and memory.clock[0].posts - memory.stories[other].since <= 5 * YOUNG_FOR:
            _meet(memory, place, other)
    other, inside, cover, _, _ = _relate(memory, place)
    if not other or other == own or memory.stories[other].since < story.since - 5 * YOUNG_FOR:
        return
    rival = memory.stories[other]
    gives_way = story.posts <= rival.posts or _is_broader(
        memory, memory.watched[rival.lead], memory.watched[place]
    )
    smaller, larger = (own, other) if gives_way else (other, own)
    ended, heir = memory.stories[smaller], memory.stories[larger]
    ended.lead, ended.heir, ended.merged_at = 0, heir.id, now
    heir.born_at = min(heir.born_at, ended.born_at)
    for watch in memory.watched:
        if watch.story == smaller:
            watch.story, watch.trust = larger, FIRST_TRUST / 2
            watch.doubt = _doubt(memory, larger, inside if smaller == own else cover)


@bare
def propose(memory: Memory, keys: Keys, usual: Array) -> None:
    """Watch these words as if they had been that rare until now."""
    for at, key in enumerate(keys):
        term = place_of(memory.terms, key)
        if memory.terms.uses[term] < PINNED:
            _guess(memory, term, key, usual[at])


@bare
def _guess(memory: Memory, term: Any, key: np.uint64, usual: Any) -> None:
    run = memory.terms.runs[term]
    run.last, run.score, run.voices, run.usual = memory.clock[0].posts, WATCH_FROM, 0, usual
    _watch(memory, term, key, np.uint64(0))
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
