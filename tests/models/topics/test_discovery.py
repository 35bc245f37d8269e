"""New topics: birth, merging, retirement and bounds."""

from collections import Counter

import numpy as np
import pytest
from hustings.models.text import Analyzer, Tokens
from hustings.models.topics import TopicTracker, merging
from hustings.schemas.settings.topics import TopicSettings

from tests.models.topics.simulated import KNOWN, PLAIN, mixture, seeded_topics, stream, write

BRISK = TopicSettings(max_topics=20, half_life=500)
EVERYDAY = dict.fromkeys(KNOWN, 0.15)


@pytest.fixture(scope="module")
def seeded():
    return seeded_topics()


def commonest(topics):
    return Counter(topics.tolist()).most_common(1)[0][0]


@pytest.mark.parametrize("borrowed", ["", " health1 health2 health3"])
def test_a_story_gets_its_own_topic_even_in_a_known_topics_words(seeded, borrowed):
    random = np.random.default_rng(3)
    themes = np.append(
        mixture(random, 4000, EVERYDAY), mixture(random, 16_000, EVERYDAY | {"dam": 0.01})
    )
    story = np.flatnonzero(themes == "dam")
    texts = write(random, themes)
    for post in story:
        texts[post] += borrowed
    given, current, topics = stream(TopicTracker(seeded), texts)

    topic = topics[commonest(current[story])]
    assert not topic.known
    assert story[0] <= topic.born_at <= story[20]
    assert any(word.startswith("dam") for word in topic.top_words)
    assert topic.id in current[story[:50]]
    assert np.mean(given[story[60:]] == topic.id) > 0.95
    assert np.mean(themes[current == topic.id] == "dam") > 0.9


def test_known_topics_keep_their_posts_and_get_no_twins(seeded):
    random = np.random.default_rng(4)
    themes = mixture(random, 20_000, EVERYDAY | {"health": 0.5})
    _, current, topics = stream(TopicTracker(seeded), write(random, themes))
    labels = np.array([topics[topic].label for topic in current[-5000:]])
    for theme in KNOWN:
        assert np.mean(labels[themes[-5000:] == theme] == theme) > 0.97
    assert not [t for t in topics.values() if not t.known and t.label.startswith(KNOWN)]


def test_twins_merge_into_the_larger_and_keep_the_earlier_birth():
    random = np.random.default_rng(5)
    texts = write(random, [None] * 6000)
    texts[1000:2000:40] = ["dam burst flood valley"] * 25
    texts[1501:2501:20] = ["rescue boats shelter sirens"] * 50
    # Each story then takes up the other's words, a little at a time.
    texts[3000:4000:10] = ["dam burst flood valley rescue boats sirens"] * 100
    texts[3001:4001:5] = ["rescue boats shelter sirens dam flood valley"] * 200
    given, current, topics = stream(TopicTracker(), texts)
    first, second = topics[given[1960]], topics[given[2481]]
    assert first.merged_into == second.id
    assert first.merged_at > 3000
    assert current[1960] == current[2481] == current[3990] == second.id
    assert second.born_at == 1000


def test_a_dead_story_retires_and_its_id_is_not_used_again():
    random = np.random.default_rng(6)
    burst = mixture(random, 1000, {"dam": 0.2})
    themes = np.concatenate(([None] * 3000, burst, [None] * 9000, burst))
    given, _, topics = stream(sampler := TopicTracker(None, BRISK), write(random, themes))
    early = topics[commonest(given[3000:4000][burst == "dam"])]
    late = topics[commonest(given[-1000:][burst == "dam"])]
    assert (early.retired, late.retired) == (True, False)
    assert early.label.startswith("dam")
    assert late.id > early.id
    assert early.id not in [topic.id for topic in sampler.describe(lambda keys: [None] * len(keys))]


def test_labels_join_words_into_phrases_and_never_show_a_rare_one():
    texts = write(np.random.default_rng(7), [None] * 600)
    texts[300::10] = ["town hall tonight"] * 30
    texts[300] += " adaquill"
    given, _, topics = stream(TopicTracker(), texts)
    assert topics[given[590]].label in ("town hall, tonight", "hall tonight, town")
    assert "adaquill" not in topics[given[590]].top_words


def test_an_endless_stream_stays_in_bounds_and_still_finds_stories(monkeypatch):
    """The limits are lowered, so that every kind of halving happens many times."""
    monkeypatch.setattr(merging, "LARGEST_CLUSTER", 1000)
    monkeypatch.setattr(merging, "LARGEST_BACKGROUND", 100_000)
    random = np.random.default_rng(8)
    stories = {f"story{letter}": 0.05 for letter in "abcde"}
    themes = mixture(random, 4000, stories | {"lasting": 0.3})
    day = Analyzer(PLAIN).analyze(write(random, themes))
    lasts = np.array(
        [word.startswith("lasting") or len(word) < 6 for word in day.words.to_pylist()]
    )
    sampler, lasting = TopicTracker(None, BRISK), set()
    shapes = {name: array.shape for name, array in sampler.state().items()}
    for number in range(102):
        if number % 3 == 0:  # new stories, in new words
            keys = np.where(
                lasts, day.keys, random.integers(1, 2**63, len(lasts)).astype(np.uint64)
            )
        tokens = Tokens(day.offsets, day.stems, day.flags, keys, day.words, day.languages)
        given = sampler.assign(tokens, np.full(len(day), number)).topic
        topics = {t.id: t for t in sampler.describe(lambda keys: [None] * len(keys))}
        assert sum(not (t.retired or t.merged_into) for t in topics.values()) < 50
        lasting.add(commonest(given[themes == "lasting"]))

    assert len(lasting) == 1
    assert {name: array.shape for name, array in sampler.state().items()} == shapes
    assert sampler.state()["slots"].min() >= 0
    for story in stories:
        late = given[themes == story][-100:]
        assert topics[commonest(late)].born_at == 99
        assert np.mean(late == commonest(late)) > 0.9
