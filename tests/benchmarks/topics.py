"""Accuracy, speed and bounds of the topic model, with default settings unless stated.

python -m tests.benchmarks.topics [real public breaking stories peer endless]
"""

import functools
import gzip
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from hustings.models.text import Analyzer, Spellings
from hustings.models.topics import UNASSIGNED, TopicTracker
from hustings.schemas.settings import Settings
from hustings.services import fit, query, run
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from tests.models.topics.simulated import after_merges
from tests.reference import REFERENCE

HERE, DATA = Path(__file__).parent, REFERENCE / "data"
US, BATCH = DATA / "us2020", 16_384
STORY_SETS = ["tweets", "tweets_t", "news", "news_t"]
# Invented stories, and the post of `us2020/public` at which each breaks.
BREAKING = {
    "in new words": (
        300_000,
        "zorvath dam collapse brimley valley flood evacuation rescue engineers spillway residents "
        "shelter helicopter missing #BrimleyDam levee downstream sirens",
    ),
    "in everyday words": (
        600_000,
        "ferry capsized harbor passengers rescue coast guard storm survivors captain lifeboat "
        "divers island missing vessel crew",
    ),
    "in the words of Health": (
        100_000,
        "measles outbreak hospital children vaccine doctors infection clinic cases health "
        "officials quarantine patients school #MeaslesOutbreak springfield",
    ),
    "in election night's words": (
        450_000,
        "ballots warehouse fire arson county burned mail firefighters suspect tulsa police "
        "election officials destroyed blaze",
    ),
}


def show(measure, value):
    print(f"| {measure} | {value} |", flush=True)


@functools.cache
def read(name):
    with gzip.open(DATA / f"{name}.jsonl.gz") as lines:
        return pd.DataFrame(map(json.loads, lines))


@functools.cache
def seeded(method=None):
    inputs = US / "congress.jsonl.gz", US / "politicians.csv", "D,R"
    return fit(*inputs, seeds=DATA / "seeds/crs_bills.jsonl.gz", method=method).topics


def analyze(texts, text=None):
    analyzer = Analyzer(text)
    return [analyzer.analyze(list(texts[at : at + BATCH])) for at in range(0, len(texts), BATCH)]


@functools.cache
def public_batches():
    return analyze(read("us2020/public").text)


def stream(sampler, batches):
    """Topics as first given and after merges, every topic by id, and the CPU time of assigning."""
    given, topics, spellings, seconds = [], {}, Spellings(), 0.0
    for tokens in batches:
        start = time.process_time()
        given.append(sampler.assign(tokens, np.zeros(len(tokens), np.int64)).topic)
        seconds += time.process_time() - start
        spellings.observe(tokens)
        topics |= {topic.id: topic for topic in sampler.describe(spellings.spell)}
    given = np.concatenate(given)
    return given, after_merges(given, topics), topics, seconds


def speed(make_sampler, batches):
    return sum(map(len, batches)) / min(stream(make_sampler(), batches)[3] for _ in range(3))


def alive(topics):
    return sum(t.born_at is not None and not (t.retired or t.merged_into) for t in topics.values())


def real():
    """A whole run, judged on real stories. Those at even places in the list guided the defaults."""
    with tempfile.TemporaryDirectory() as folder:
        model = fit(US / "congress.jsonl.gz", US / "politicians.csv", "D,R")
        run(US / "public.jsonl.gz", db := Path(folder) / "night", model, frozen=True)
        topics = query("FROM topics WHERE born_at NOTNULL", db).to_pandas().set_index("topic")
        posts = query("SELECT topic, created_at FROM posts ORDER BY serial", db).to_pandas()
    texts = read("us2020/public").text.str.lower()
    given = posts.topic.where(posts.topic.isin(topics.index))
    found = []
    for story, pattern in pd.read_csv(US / "stories.csv").itertuples(index=False):
        about = texts.str.contains(pattern)
        f1 = 2 * given[about].value_counts() / (topics.posts + about.sum())
        label = topics.topic_label[f1.idxmax()]
        found.append((f1.max(), bool(re.search(pattern, label.lower()))))
        show(story, f"{f1.max():.2f} (“{label}”)")
    for name, part in (("tuned on", found[::2]), ("not tuned on", found[1::2])):
        show(f"Stories {name}: mean F1, named", "{:.2f}, {:.0%}".format(*np.mean(part, axis=0)))
    debate = given[posts.created_at.between("2020-10-23T01:00Z", "2020-10-23T02:59Z")]
    show("The debate: its largest story", f"{debate.value_counts().max() / len(debate):.1%}")
    show("Stories, and their share of posts", f"{len(topics):,}, {given.notna().mean():.0%}")
    show(
        "The largest", "; ".join(f"{t.topic_label} ({t.posts:,})" for t in topics[:30].itertuples())
    )


def public():
    _, current, topics, _ = stream(TopicTracker(seeded()), public_batches())
    show("Public: too short", f"{np.mean(current == UNASSIGNED):.1%}")
    merged = sum(topic.merged_into is not None for topic in topics.values())
    retired = sum(topic.retired for topic in topics.values())
    show("Public: stories alive, merged, retired", f"{alive(topics)}, {merged}, {retired}")
    rate = speed(lambda: TopicTracker(seeded()), public_batches())
    show("Public: posts/s, with 32 known topics too", f"{rate:,.0f}")


def with_story(texts, words, random):
    """1% of the texts become four to seven of the story's words among six of their own."""
    texts, words = list(texts), words.split()
    odds = np.arange(2, len(words) + 2) ** -0.7
    is_story = random.random(len(texts)) < 0.01
    for post in np.flatnonzero(is_story):
        told = random.choice(words, random.integers(4, 8), replace=False, p=odds / odds.sum())
        own = random.permutation(texts[post].split())[:6]
        texts[post] = " ".join([*random.permutation([*told, *own]), "#Trump"])
    return texts, is_story


def breaking():
    for name, (start, words) in BREAKING.items():
        start = start // BATCH
        after = read("us2020/public").text[start * BATCH :][:50_000]
        texts, is_story = with_story(after, words, np.random.default_rng(1))
        batches = public_batches()[:start] + analyze(texts)
        given, current, topics, _ = stream(TopicTracker(seeded()), batches)
        given, current = given[-len(texts) :], current[-len(texts) :]
        topic = topics[Counter(current[is_story].tolist()).most_common(1)[0][0]]
        caught = np.argmax(current[is_story] == topic.id)
        later = slice(np.flatnonzero(is_story)[caught], None)
        said, true = current[later] == topic.id, is_story[later]
        show(
            f"A story {name}: posts until its topic, precision, recall",
            f"{caught + 1}, {true[said].mean():.2f}, {said[true].mean():.2f} (“{topic.label}”)",
        )


def stories():
    tuned = Settings.load(HERE / "stories.toml")
    for name in STORY_SETS:
        posts = read(f"stories/{name}")
        for settings, kind in ((tuned, "`stories.toml`"), (Settings(), "defaults")):
            batches = analyze(posts.text, settings.text)
            _, current, _, _ = stream(TopicTracker(None, settings.topics), batches)
            nmi = normalized_mutual_info_score(posts.topic, current, average_method="geometric")
            sizes = pd.Series(current).value_counts()
            show(
                f"`{name}` ({posts.topic.nunique()} stories), {kind}: NMI, ARI, topics (5+ posts)",
                f"{nmi:.3f}, {adjusted_rand_score(posts.topic, current):.2f}, "
                f"{len(sizes):,} ({(sizes >= 5).sum()})",
            )


def peer(bound=500):
    settings = Settings.load(HERE / "stories.toml")
    python = ["uv", "run", "-q", "--no-project", "--isolated", "--with=tweetopic==0.4.0", "python"]
    for name in STORY_SETS:
        script = [HERE / "tweetopic_peer.py", DATA / f"stories/{name}.jsonl.gz", str(bound)]
        done = subprocess.run([*python, "-P", *script], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"tweetopic did not run:\n{done.stderr}")
        batches = analyze(read(f"stories/{name}").text, settings.text)
        ours = speed(lambda: TopicTracker(None, settings.topics), batches)
        theirs = [
            f"{rate:,.0f} ({ours / rate:.0f}×)" for rate in map(float, done.stdout.split()[-2:])
        ]
        show(
            f"`{name}`: messages/s; tweetopic's per sweep, told the true topic count or ≤ {bound}",
            f"{ours:,.0f}; {' or '.join(theirs)}",
        )


def endless(rounds=70):
    """`us2020/public` again and again, with all but the 2,000 commonest stems new each time."""
    common = seeded().keys[np.argsort(-seeded().background)[:2000]]
    changing = [~np.isin(tokens.keys, common) for tokens in public_batches()]
    sampler, random, figures = TopicTracker(seeded()), np.random.default_rng(0), []
    for _ in range(rounds):
        salt, largest, seconds = np.uint64(random.integers(2**63)), Counter(), 0.0
        for tokens, changes in zip(public_batches(), changing, strict=True):
            tokens = replace(tokens, keys=np.where(changes, tokens.keys ^ salt, tokens.keys))
            start = time.process_time()
            given = sampler.assign(tokens, np.zeros(len(tokens), np.int64)).topic
            seconds += time.process_time() - start
            largest.update(dict(zip(*np.unique(given, return_counts=True), strict=True)))
        topics = {topic.id: topic for topic in sampler.describe(lambda keys: [None] * len(keys))}
        state = sum(array.nbytes for array in sampler.state().values())
        figures.append(
            f"{seconds / largest.total() * 1e6:.2f} µs, {state / 1e6:.1f} MB, {alive(topics)}, "
            f"{max(largest.values()) / largest.total():.1%}"
        )
    for done in (1, rounds):
        measure = "time per post, state, live topics, largest share"
        show(
            f"After {done * largest.total() / 1e6:.1f} million posts: {measure}", figures[done - 1]
        )


if __name__ == "__main__":
    parts = [real, public, breaking, stories, peer, endless]
    print("| Measure | Value |\n|---|---|")
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
