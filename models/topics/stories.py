"""Stories: terms that surge, grouped by the posts that they share.

A term whose run has begun (`surges`) is *watched* (`watchlist`). When its score reaches the bar, it
becomes a *key* of the story that it goes with, or leads a new one (`grouping`).

A post belongs to the story whose keys it uses, so chatter, which uses none, belongs to no story.
A story ends when its lead is back to its usual rate, or is used for something else.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Bytes, Indices, Ints
from ..compiled.kernels import bare, inline
from ..compiled.lanes import WIDTH, bits, first_least, load, lowest
from .grouping import (
    FEWEST_SEEN,
    LEAST_PLAIN,
    YOUNG_FOR,
    YOUNG_POSTS,
    decide,
    is_fresh,
    note_meeting,
    review_story,
    vie_for_lead,
)
from .surges import LONGEST_POST, PINNED, USE, Stems, advance, count_terms, elapse
from .topic import Found, ask_for_label
from .watchlist import (
    DOUBTED,
    GUESSED,
    HIGHEST_SCORE,
    KEY_LEAK,
    MOST_TRUST,
    PLACES,
    SLOWEST_KEY,
    VOTE,
    WATCH_FROM,
    WORDS,
    Memory,
    Rules,
    begin_watch,
    end_watch,
    guess_rate,
    surge_of,
)

STUFFED = 14  # words in hashtags; such a post says nothing about which terms go together
CROWDED = 4  # stories in one post; likewise
# A lead that was this rare, over at least this many posts, means its story wherever it stands.
DISTINCT, PROVEN_AFTER = 2e-4, 50_000
HOT = 30  # so does one that is at this many times its usual rate
DOUBTED_TYPICALITY = 0.5  # a doubted lead from the opening must show more than `typicality`
# A word is typical of a story if it is in this share of its posts, at this many times its own rate.
TELLING_SHARE, TELLING_LIFT = 0.04, 4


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
                    begin_watch(memory, use.term, use.first, use.second)
            elif is_new_run:
                end_watch(memory, run.watch)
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
            is_young = led.posts <= YOUNG_POSTS and now - led.since <= YOUNG_FOR
            if place and led.lead == place and is_young:
                review_story(memory, place, hits[:met], created_at[post])
        for at in rising[:risen]:
            run = terms.runs[rare[at].term]
            for story in hits[:met]:
                note_meeting(memory, run.watch, story)
            is_due = run.score >= min(rules.min_posts, max(8, np.sqrt(now) / 4))
            watch = watched[run.watch]
            if not (is_due or (met and watch.posts > FEWEST_SEEN and is_fresh(memory, watch))):
                continue
            born = decide(memory, rules, rare[at], is_due, created_at[post], next_id)
            if born:
                for other in rising[:risen]:
                    note_meeting(memory, terms.runs[rare[other].term].watch, born)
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
    end_watch(memory, place)
    if is_split:
        guess_rate(memory, watch.term, watch.first, usual)
        return False
    run.score = min(run.score, WATCH_FROM - 2)  # if it still surges, that is another story
    return False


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
                vie_for_lead(memory, run.watch)
        elif watch.story == best:
            if use.tagged:
                story.trust -= rules.typicality * LEAST_PLAIN / 2
            else:
                is_distinct = run.usual < DISTINCT and story.since > PROVEN_AFTER
                is_hot = not watch.guessed and surge_of(memory, watch) > HOT
                is_sure = is_typical or is_distinct or is_hot
                needed = max(rules.typicality, DOUBTED_TYPICALITY * (watch.guessed == DOUBTED))
                story.trust = min(story.trust + is_sure - needed, MOST_TRUST)
                ask_for_label(story, voice, use.first, use.second, post, found)
            story.lead *= story.trust > 0
            if not story.lead:
                run.score = 0
