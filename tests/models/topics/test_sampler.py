"""What holds for every sampler: batches and restarts do not matter, and odd posts do no harm."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hustings.models import archive
from hustings.models.layout import TOPICS
from hustings.models.text import Analyzer
from hustings.models.topics import UNASSIGNED, TopicTracker, fit_topics
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings.topics import TopicSettings
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.topics.simulated import KNOWN, PLAIN, mixture, seeded_topics, stream, write

KINDS = ["anchored", "paper", "no model"]
# Small limits, so that a short stream has merges and retirements.
BUSY = TopicSettings(min_posts=4, max_topics=6, half_life=50, sweeps=5, alpha=20)


@cache
def model(kind):
    return None if kind == "no model" else seeded_topics(kind, BUSY)


@cache
def texts():
    random, themes = np.random.default_rng(2), []
    for story in "abcdefgh":
        shares = dict.fromkeys([*KNOWN, f"{story}dam", f"{story}fire"], 0.15)
        themes += mixture(random, 300, shares).tolist()
    posts = write(random, themes)
    posts[::17] = ["too short"] * len(posts[::17])
    # More new words than the vocabulary has room for.
    return [
        " ".join([post, *(f"z{i}x{j}" for j in range(0 if i % 3 else 60))])
        for i, post in enumerate(posts)
    ]


def run(kind, cuts=(), restart=False):
    sampler, analyzer, found, ended = TopicTracker(model(kind), BUSY), Analyzer(PLAIN), [], []
    for start, end in pairwise([0, *sorted(cuts), len(texts())]):
        found.append(sampler.assign(analyzer.analyze(texts()[start:end]), np.arange(start, end)))
        topics = sampler.describe(lambda keys: [f"{key:x}" for key in keys.tolist()])
        ended += [topic for topic in topics if topic.retired or topic.merged_into]
        if restart:
            state = {name: array.copy() for name, array in sampler.state().items()}
            sampler = TopicTracker(model(kind), BUSY)
            sampler.restore(state)
    live = [topic for topic in topics if topic not in ended]
    return (
        [np.concatenate(column).tobytes() for column in zip(*found, strict=True)],
        {name: array.tobytes() for name, array in sampler.state().items()},
        {topic.id: topic for topic in ended + live},
    )


@cache
def in_one_batch(kind):
    return run(kind)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, 2400), min_size=1, max_size=10), restart=st.booleans())
def test_batches_and_restarts_change_nothing(kind, cuts, restart):
    assert run(kind, cuts, restart) == in_one_batch(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_nor_do_batches_of_one_post(kind):
    assert run(kind, range(150)) == in_one_batch(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_assigned_topic_is_described_and_has_a_probability(kind):
    (topics, probabilities), _, described = in_one_batch(kind)
    topics, probabilities = (
        np.frombuffer(topics, np.int32),
        np.frombuffer(probabilities, np.float32),
    )
    assert set(topics.tolist()) - {UNASSIGNED} <= set(described)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert (probabilities[topics == UNASSIGNED] == 0).all()
    assert kind == "paper" or any(topic.retired for topic in described.values())


@pytest.mark.parametrize("kind", KINDS)
def test_only_posts_with_too_few_distinct_words_are_unassigned(kind):
    posts = ["", "the1 the2", "the1 the1 the2 the2", "the1 the2 🙂 🎉", "the1 the2 the3"]
    given, _, _ = stream(TopicTracker(model(kind)), posts)
    assert (given == UNASSIGNED).tolist() == [True, True, True, True, False]


def test_a_huge_post_repeated_keeps_probabilities_finite():
    tokens = Analyzer(PLAIN).analyze([" ".join(f"w{n}" for n in range(5000))] * 50)
    found = TopicTracker(model("anchored")).assign(tokens, np.zeros(50, np.int64))
    assert np.isfinite(found.probability).all()
    assert len(set(found.topic[10:])) == 1


def test_ignored_words_count_for_nothing_in_any_form():
    sampler = TopicTracker(None, TopicSettings(ignore=("Lanterns", "Ada Quill")))
    tokens = Analyzer().analyze(["Ada Quill leads #Lantern rally", "Bo leads big rally"])
    assert (sampler.assign(tokens, np.arange(2)).topic == UNASSIGNED).tolist() == [True, False]


@pytest.mark.parametrize("kind", ["anchored", "paper"])
def test_a_model_survives_a_file_without_pickle(kind, tmp_path):
    (tmp_path / "topics").write_bytes(archive.to_bytes(TOPICS.write(model(kind))))
    loaded = TOPICS.read(archive.read(tmp_path, archive.bytes_of(tmp_path / "topics")))
    first, second = (stream(TopicTracker(seeded), texts()) for seeded in (model(kind), loaded))
    assert (first[0] == second[0]).all()
    assert first[2] == second[2]


@pytest.mark.parametrize("method", [None, "paper"])
def test_a_model_with_neither_seeds_nor_posts_can_stream(method):
    seeded = TOPICS.read(TOPICS.write(fit_topics([], [], None, Analyzer(), method=method)))
    given, _, topics = stream(TopicTracker(seeded), texts()[:200])
    assert set(given.tolist()) - {UNASSIGNED} <= set(topics)


def test_settings_may_change_between_runs_unless_they_shape_the_state():
    wider = BUSY.model_copy(update={"max_topics": 50})
    TopicTracker(None, wider).restore(TopicTracker(None, BUSY).state())
    with pytest.raises(SettingsError, match="max_topics"):
        TopicTracker(model("paper"), wider).restore(TopicTracker(model("paper"), BUSY).state())


def test_each_post_needs_a_time():
    with pytest.raises(ValueError, match="2 posts"):
        TopicTracker().assign(Analyzer().analyze(["a", "b"]), np.zeros(1, np.int64))
