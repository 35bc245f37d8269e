"""Accuracy and calibration of the policy areas, and the correction of their shares.

python -m tests.benchmarks.areas
"""

import functools
import zlib

import numpy as np
import pandas as pd
from hustings.models.text import Analyzer
from hustings.models.topics import TopicTracker, starter_seeds
from hustings.models.topics.checking import correction
from hustings.models.topics.classifier import AreaClassifier
from hustings.schemas.settings.topics import TopicSettings
from hustings.services.fitting import fit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from tests.reference import REFERENCE

DATA = REFERENCE / "data"
US, BILLS = DATA / "us2020", DATA / "seeds/crs_bills.jsonl.gz"


def read(path):
    return pd.read_json(path, lines=True, dtype=False)


@functools.cache
def fitted(seeds=None, method=None):
    inputs = US / "congress.jsonl.gz", US / "politicians.csv", "D,R"
    return fit(*inputs, seeds=seeds, method=method).topics


def reporting_half(name):
    """The other half guided the defaults."""
    posts = read(DATA / f"policy/{name}.jsonl.gz")
    return posts[[zlib.crc32(text.encode()) % 2 == 1 for text in posts.text]]


def classified(topics, texts):
    tokens = Analyzer().analyze(list(texts))
    if topics.method == "paper":
        found = TopicTracker(topics).assign(tokens, np.zeros(len(tokens), np.int64))
    else:
        found = AreaClassifier(topics, TopicSettings()).assign(tokens)
    labels = dict(enumerate(topics.labels))
    return np.array([labels.get(topic, "none") for topic in found.topic]), found.probability


def by_tf_idf(texts, labels, posts):
    words = TfidfVectorizer(stop_words="english", sublinear_tf=True)
    return LinearSVC().fit(words.fit_transform(texts), labels).predict(words.transform(posts)), None


@functools.cache
def codes():
    return pd.read_csv(DATA / "policy/starter_codes.csv")


def is_right(given, truth):
    allowed = set(zip(codes().starter, codes().topic, strict=True))
    return np.array([a == b or (a, b) in allowed for a, b in zip(given, truth, strict=True)])


def show(name, truth, given, probability):
    right, named = is_right(given, truth), given != "none"
    shares = (right[(truth != "none").to_numpy()], right, right[named])
    cells = [f"{part.mean():.3f} ± {part.std() / len(part) ** 0.5:.3f}" for part in shares]
    error = ""
    if probability is not None:
        fifths = np.array_split(np.argsort(probability[named]), 5)
        gaps = (probability[named][rows].mean() - right[named][rows].mean() for rows in fifths)
        error = f"{np.mean(np.abs(list(gaps))):.2f}"
    print("", name, *cells, error, "", sep=" | ", flush=True)


def accuracy():
    print("| Set | On policy texts | On all | Precision | Calibration error |")
    print("|---|---|---|---|---|")
    for name in ("nyt_headlines", "state_legislators"):
        posts = reporting_half(name)
        show(f"`{name}`, starter seeds", posts.topic, *classified(fitted(), posts.text))
        show("The same, TF-IDF and SVM", posts.topic, *by_tf_idf(*starter_seeds("en"), posts.text))
    coded = pd.read_csv(US / "congress_topics.csv", dtype=str)[["id", "topic"]]
    posts, bills = read(US / "congress.jsonl.gz").merge(coded), read(BILLS)
    show("`congress_topics`, bill titles", posts.topic, *classified(fitted(BILLS), posts.text))
    show("The same, TF-IDF and SVM", posts.topic, *by_tf_idf(bills.text, bills.topic, posts.text))
    show("The same, the paper's", posts.topic, *classified(fitted(BILLS, "paper"), posts.text))


def shares(rounds=200):
    """A sample of the legislators' posts corrects the shares of the rest, in the coders' topics."""
    posts, random = reporting_half("state_legislators"), np.random.default_rng(0)
    areas, _ = classified(fitted(), posts.text)
    own = codes().groupby("starter").topic.first()
    named = np.where(is_right(areas, posts.topic), posts.topic, own.reindex(areas).fillna("none"))
    labels, (truth, given) = np.unique([posts.topic.tolist(), named.tolist()], return_inverse=True)
    count = functools.partial(np.bincount, minlength=len(labels))
    print("\n| Checked posts | As sampled | When one topic grows fourfold |\n|---|---|---|")
    for size in (200, 500, 2000):
        errors = []
        for _ in range(rounds):
            sample, rest = np.split(random.permutation(len(truth)), [size])
            confusions = np.zeros((len(labels),) * 2, int)
            np.add.at(confusions, (truth[sample], given[sample]), 1)
            growing = truth[rest] == random.choice(truth[labels[truth] != "none"])
            for weights in (np.ones(len(rest)), 1 + 3 * growing):
                true, raw = (count(x[rest], weights / weights.sum()) for x in (truth, given))
                corrected = (correction(confusions) @ raw).clip(0)
                errors.append([np.abs(x - true).sum() / 2 for x in (raw, corrected)])
        means = np.reshape(errors, (rounds, 2, 2)).mean(axis=0)
        print("", size, *(f"{raw:.1%} → {new:.1%}" for raw, new in means), "", sep=" | ")


if __name__ == "__main__":
    accuracy()
    shares()
