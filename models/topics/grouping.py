"""Which surging terms are one story, judged by the posts that they share."""

from typing import Any

import numpy as np

from ...schemas.arrays import Indices, Ints
from ..compiled.kernels import bare, inline
from .surges import PINNED
from .watchlist import FIRST_TRUST, PLACES, VOTE, WORDS, Memory, Rules, end_watch, surge_of

PATIENCE = 200  # uses; a watched term that is still no key after these is ordinary
LEAST_PLAIN = 0.15  # the share of a lead's uses that must be outside hashtags
PAIR_SHARE = 0.5  # a pair's rate must be this share of its rarer word's, to mean more than they do

# The shares below were tuned on real stories of the 2020 US election (tests/benchmarks/topics.py).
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
OLD = 15_000  # posts of the stream; no story merges with one that began longer ago
YOUNG_POSTS, YOUNG_FOR = 200, 3000  # a story may merge until it has as many posts, or is as old


@inline
def note_meeting(memory: Memory, place: int, story: int) -> None:
    meetings, weakest = memory.meetings[place], 0
    for at in range(len(meetings)):
        if meetings[at].id == memory.stories[story].id:
            meetings[at].posts += 1
            return
        if meetings[at].posts < meetings[weakest].posts:
            weakest = at
    meeting = meetings[weakest]
    meeting.story, meeting.id = story, memory.stories[story].id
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
            are_kin = is_fresh(memory, watch) and is_fresh(memory, lead)
            alike |= (
                are_kin and cover >= KIN_SHARE / 2 and meeting.posts >= 3 + KIN_LIFT * by_chance
            )
        outgrows = inside < WITHIN and _is_broader(memory, watch, lead)
        if outgrows or (meeting.is_news and cover >= MOST):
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
def _is_broader(memory: Memory, watch: Any, other: Any) -> bool:
    """Of two words from the opening, whether the first is much the commoner, and so should lead."""
    uses = memory.terms.uses
    return bool(watch.guessed and uses[watch.term] - PINNED > 1.3 * (uses[other.term] - PINNED))


@inline
def is_fresh(memory: Memory, watch: Any) -> bool:
    before = memory.terms.runs[watch.term].usual * memory.clock[0].history
    return bool(before < 5 or surge_of(memory, watch) > KIN_SURGE)


@bare
def decide(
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
    surge = surge_of(memory, watch)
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
        end_watch(memory, place)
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
def vie_for_lead(memory: Memory, place: int) -> None:
    """A key that more of a young story's posts have than its lead comes to lead, and name, it."""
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
def review_story(memory: Memory, place: int, hits: Indices, now: int) -> None:
    """Merge a young story with one that its lead goes with. The larger lives on."""
    own = memory.watched[place].story
    story = memory.stories[own]
    for other in hits:
        if other != own and memory.clock[0].posts - memory.stories[other].since <= OLD:
            note_meeting(memory, place, other)
    other, inside, cover, _, _ = _relate(memory, place)
    if not other or other == own or memory.stories[other].since < story.since - OLD:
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
