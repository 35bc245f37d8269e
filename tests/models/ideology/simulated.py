"""Politicians and citizens whose true positions are known."""

import functools
import itertools

import numpy as np
from hustings.services import fit

SYLLABLES = ["ba", "do", "fi", "gu", "ko", "lu", "mo", "na", "pi", "ro", "tu", "zo"]
WORDS = ["".join(parts) + "k" for parts in itertools.product(SYLLABLES, repeat=3)][:300]
_chance = np.random.default_rng(0)
LEANINGS = _chance.normal(0, 0.7, len(WORDS))
FREQUENCIES = _chance.normal(0, 1, len(WORDS))


def texts(chance, position, count, words=12):
    rates = np.exp(FREQUENCIES + LEANINGS * position)
    drawn = chance.choice(WORDS, (count, words), p=rates / rates.sum())
    return [" ".join(row) for row in drawn]


def post(number, author, text):
    return {"id": str(number), "author": author, "created_at": "2024-06-01T20:00Z", "text": text}


def posts_by(positions, each=30, seed=0):
    chance = np.random.default_rng(seed)
    return [
        post(f"{author}-{number}", author, text)
        for author, position in positions.items()
        for number, text in enumerate(texts(chance, position, each))
    ]


def parliament(**parties):
    """Given `Party=(position, members)`: the politicians' table, and their true positions."""
    parties = parties or {"Left": (-1, 15), "Right": (1, 15)}
    chance = np.random.default_rng(1)
    table, truth = [], {}
    for party, (position, members) in parties.items():
        for number in range(members):
            table.append({"author": f"{party.lower()}{number}", "party": party})
            truth[table[-1]["author"]] = position + chance.normal(0, 0.25)
    return table, truth


def public(size=400, seed=2):
    positions = np.random.default_rng(seed).normal(size=size).tolist()
    return {f"citizen{number}": position for number, position in enumerate(positions)}


def follows(followers, followed, seed=3):
    """Drawn from Barberá's model."""
    chance = np.random.default_rng(seed)
    return [
        {"follower": follower, "followed": politician}
        for follower, x in followers.items()
        for politician, position in followed.items()
        if chance.random() < 1 / (1 + np.exp(0.8 * (x - position) ** 2))
    ]


# A second axis, which cuts across the first.
CROSS_LEANINGS = np.random.default_rng(4).normal(0, 0.7, len(WORDS))
CORNERS = {"Red": (-1.2, -1), "Rose": (-0.6, 1), "Teal": (0.6, -1), "Blue": (1.2, 1)}


def posts_on_map(places, each, seed=0):
    """By people who each have two coordinates."""
    chance, posts = np.random.default_rng(seed), []
    for author, (x, y) in places.items():
        rates = np.exp(FREQUENCIES + LEANINGS * x + CROSS_LEANINGS * y)
        for words in chance.choice(WORDS, (each, 8), p=rates / rates.sum()):
            posts.append(post(f"{author}-{len(posts)}", author, " ".join(words)))
    return posts


def followers_of(parties, prefix="", seed=5):
    """Given each party's size: their people's parties, and their places around its corner."""
    chance = np.random.default_rng(seed)
    party = {f"{prefix}{name}{n}": name for name, size in parties.items() for n in range(size)}
    return party, {who: chance.normal(CORNERS[name], 0.25) for who, name in party.items()}


def in_language(posts, french):
    """The posts for which `french` is true get other words, but for a tenth that are names."""
    names = set(WORDS[::10])

    def translated(text):
        return " ".join(word if word in names else f"{word}iz" for word in text.split())

    return [
        post | {"text": f"nous les {translated(post['text'])}" if chosen else f"the {post['text']}"}
        for post, chosen in zip(posts, french, strict=True)
    ]


ORDER, IDENTITY = "Red,Rose,Teal,Blue", "Rose=1,Red=0,Teal=0,Blue=1"
PARTY, PLACES = followers_of(dict.fromkeys(CORNERS, 12))
MEMBERS = [{"author": who, "party": name, "name": f"Dr {who}"} for who, name in PARTY.items()]
SPEECHES = posts_on_map(PLACES, each=12)


def follows_on_map(places):
    chance = np.random.default_rng(0)
    return [
        {"follower": fan, "followed": who}
        for fan, own in places.items()
        for who, place in PLACES.items()
        if chance.random() < np.exp(-((own - place) ** 2).sum() / 2)
    ]


@functools.cache
def two_axes():
    poles = {"identity": "federalist, sovereigntist"}
    return fit(SPEECHES, MEMBERS, ORDER, axes={"identity": IDENTITY}, poles=poles, seeds="none")
