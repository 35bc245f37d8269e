"""Stories: birth, membership, labels, merging, retirement and bounds."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hustings.models.text import Analyzer, Tokens
from hustings.models.topics import TopicTracker, merging, watchlist
from hustings.schemas.settings.text import TextSettings
from hustings.schemas.settings.topics import TopicSettings

from tests.models.topics.simulated import KNOWN, PLAIN, mixture, seeded_topics, stream, write

ENGLISH = TextSettings(detect_foreign=False)
CLUSTERED = TopicSettings(min_posts=1, max_topics=200, half_life=500)


def commonest(topics):
    return Counter(topics.tolist()).most_common(1)[0][0]


@cache
def _chatter():
    return write(np.random.default_rng(7), [None] * 30_000)


def chatter(size):
    return _chatter()[:size]


def with_posts(texts, places, *phrases):
    """Each of these posts goes on with one of the phrases."""
    for turn, post in enumerate(places):
        texts[post] += f" {phrases[turn % len(phrases)]}"
    return texts


def born(topics):
    return [topic for topic in topics.values() if topic.born_at is not None]


@pytest.mark.parametrize("borrowed", ["", " health1"])
def test_a_story_gets_its_own_topic_even_in_a_known_topics_words(borrowed):
    random, everyday = np.random.default_rng(3), dict.fromkeys(KNOWN, 0.15)
    themes = np.append(
        mixture(random, 6000, everyday), mixture(random, 14_000, everyday | {"dam": 0.03})
    )
    story = np.flatnonzero(themes == "dam")
    texts = with_posts(write(random, themes), story, borrowed)
    _, current, topics = stream(TopicTracker(seeded_topics()), texts)

    topic = topics[commonest(current[story])]
    assert story[0] <= topic.born_at <= story[60]
    assert topic.label.startswith("dam") and topic.top_words[1].startswith("dam")
    assert np.mean(current[story[150:]] == topic.id) > 0.9
    assert np.mean(themes[current == topic.id] == "dam") > 0.99


def test_chatter_has_no_stories():
    assert born(stream(TopicTracker(), chatter(20_000))[2]) == []


def test_a_story_that_is_under_way_when_the_stream_opens_is_found():
    random = np.random.default_rng(4)
    themes = mixture(random, 3000, {"dam": 0.15, "fire": 0.15})
    _, current, _ = stream(TopicTracker(), write(random, themes))
    for theme in ("dam", "fire"):
        story = commonest(current[1500:][themes[1500:] == theme])
        assert np.mean((current == story)[1500:] == (themes == theme)[1500:]) > 0.9


def test_a_small_fast_claim_gets_its_own_story_amid_a_large_one():
    texts = with_posts(chatter(8000), range(6000, 8000, 4), "dam burst")
    texts = with_posts(texts, range(7000, 7150, 5), "marker pens")
    given, _, topics = stream(TopicTracker(), texts)
    assert [topic.label for topic in born(topics)] == ["dam burst", "marker pens"]
    assert topics[given[7145]].label == "marker pens"


@pytest.mark.parametrize(
    ("written", "label"),
    [
        (
            ["at Four Winds Total Paving", "Four Winds Total Paving!", "four winds"],
            "Four Winds Total Paving",
        ),
        (["Stop the count", "so Stop the count", "#StopTheCount"], "Stop the count"),
        (["on 90 Seconds", "90 Seconds, really"], "90 Seconds"),
        (["McQuill", "@ada McQuill https://example.org"], "McQuill"),
    ],
)
def test_a_label_is_a_phrase_as_people_wrote_it(written, label):
    texts = with_posts(chatter(6000), range(5000, 6000, 10), *written)
    _, current, topics = stream(TopicTracker(None, None, ENGLISH), texts, ENGLISH)
    assert topics[commonest(current[5500::10])].label == label


@pytest.mark.parametrize("people", [1, 4])
def test_a_few_people_cannot_make_a_story(people):
    texts = with_posts(chatter(6000), range(0, 6000, 10), "Ada Quill Lantern Street")
    authors = [f"u{post // 10 % people}" if post % 10 == 0 else f"v{post}" for post in range(6000)]
    assert born(stream(TopicTracker(), texts, authors=authors)[2]) == []


def test_one_person_cannot_word_a_label():
    texts = with_posts(chatter(6000), range(5000, 6000, 20), "blackout")
    texts = with_posts(texts, range(5001, 6000, 4), "blackout Ada Quill")
    authors = ["ada" if "Quill" in text else f"v{post}" for post, text in enumerate(texts)]
    _, _, topics = stream(TopicTracker(), texts, authors=authors)
    assert [topic.label for topic in born(topics)] == ["blackout"]


def test_another_language_is_no_story():
    texts = chatter(6000)
    texts[5000::10] = ["El presidente de la nación no quiere que los votos se cuenten"] * 100
    assert born(stream(TopicTracker(), texts, TextSettings())[2]) == []


def test_a_new_subject_is_a_new_story_and_the_old_keeps_its_label():
    texts = with_posts(chatter(12_000), range(5000, 6000, 10), "Mayor Quill resigns")
    texts = with_posts(texts, range(8000, 12_000, 10), "Mayor Brill elected")
    given, _, topics = stream(TopicTracker(), texts)
    assert topics[given[5990]].label == "Mayor Quill resigns"
    assert topics[given[11_990]].label == "Mayor Brill elected"


def test_twins_merge_and_keep_the_earlier_birth():
    texts = with_posts(chatter(6000), range(5000, 5200, 10), "flood")
    texts = with_posts(texts, range(5101, 5300, 10), "sirens")
    texts = with_posts(texts, range(5302, 6000, 10), "flood. sirens")
    given, current, topics = stream(TopicTracker(), texts)
    first, second = topics[given[5190]], topics[given[5291]]
    assert (first.merged_into, first.merged_at > 5300) == (second.id, True)
    assert current[5190] == current[5291] == current[5992]
    assert 5000 < second.born_at < 5200


def test_a_story_ends_when_its_word_is_ordinary_again_and_its_id_is_not_used_again():
    texts = with_posts(chatter(30_000), range(3, 30_000, 250), "bus")
    for start in (6000, 29_000):
        texts = with_posts(texts, range(start, start + 300, 5), "bus. convoy", "bus")
    given, _, topics = stream(tracker := TopicTracker(), texts)
    early, late = topics[given[6290]], topics[given[29_290]]
    assert (early.retired, late.retired, late.id > early.id) == (True, False, True)
    assert not given[15_003:29_000:250].any()
    assert early.id not in [topic.id for topic in tracker.describe(lambda keys: [None] * len(keys))]


@pytest.mark.parametrize("settings", [TopicSettings(max_topics=20), CLUSTERED])
def test_an_endless_stream_stays_in_bounds_and_still_finds_stories(monkeypatch, settings):
    """The limits are lowered, so that every kind of halving happens many times."""
    monkeypatch.setattr(merging, "LARGEST_CLUSTER", 100)
    monkeypatch.setattr(merging, "LARGEST_BACKGROUND", 100_000)
    monkeypatch.setattr(watchlist, "LONGEST_HISTORY", 20_000)
    random = np.random.default_rng(8)
    themes = mixture(random, 4000, {f"story{letter}": 0.05 for letter in "abcde"})
    day = Analyzer(PLAIN).analyze(write(random, themes, topical=8))
    lasts = np.array([not word.startswith("story") for word in day.words.to_pylist()])
    tracker, sizes = TopicTracker(None, settings), []
    for number in range(42):
        if number % 3 == 0:  # new stories, in new words
            keys = np.where(lasts, day.keys, random.integers(1, 2**63, len(lasts), np.uint64))
        tokens = Tokens(day.offsets, day.stems, day.flags, keys, day.words, day.languages)
        given = tracker.assign(tokens, np.full(len(day), number)).topic
        topics = {t.id: t for t in tracker.describe(lambda keys: [None] * len(keys))}
        sizes.append(sum(array.nbytes for array in tracker.state().values()))

    assert len(set(sizes[2:])) == 1
    for story in set(themes) - {None}:
        late = given[themes == story][-100:]
        assert topics[commonest(late)].born_at == 39
        assert np.mean(late == commonest(late)) > 0.9
