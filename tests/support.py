"""A tiny invented election, and ways to put posts through the real scorer."""

import functools
import random
from datetime import UTC, datetime, timedelta

from hustings.schemas.settings import Settings
from hustings.services import fit, query
from hustings.streaming.scorer import Scorer
from hustings.streaming.sources import parse_records
from msgspec import json

START = datetime(2024, 6, 1, 20, tzinfo=UTC)

SIDES = {
    "Left": "union fairness equality workers solidarity tenants renewable welfare",
    "Right": "liberty enterprise tradition borders taxpayers patriots faith thrift",
}
SUBJECTS = {
    "Health": "hospital doctors nurses patients clinic surgery medicine ambulance",
    "Schools": "teachers pupils classroom homework lessons exams curriculum library",
}
FILLER = "today people country really great tonight watching"
POLITICIANS = [
    {"author": f"{side.lower()}_{number}", "party": side} for side in SIDES for number in range(12)
]


def sentence(chance, side):
    other = next(name for name in SIDES if name != side)
    leanings = [SIDES[side if chance.random() < 0.85 else other].split() for _ in range(3)]
    words = [chance.choice(options) for options in leanings]
    words += chance.sample(chance.choice([*SUBJECTS.values()]).split(), 3)
    return " ".join(words + chance.sample(FILLER.split(), 2))


def post(id, author, text, minute=0, **fields):
    created_at = (START + timedelta(minutes=minute)).isoformat()
    return {"id": str(id), "author": author, "created_at": created_at, "text": text, **fields}


def stream(count, authors=20, minutes=30, seed=0):
    """Citizens' posts in order of time. Those with an even number lean left."""
    chance = random.Random(seed)
    return [
        post(
            f"s{seed}-{number}",
            f"citizen_{(author := chance.randrange(authors))}",
            sentence(chance, [*SIDES][author % 2]),
            minutes * number / count,
        )
        for number in range(count)
    ]


@functools.cache
def tiny_model(follows=False, order="Left,Right"):
    chance = random.Random(1)
    speeches = [
        post(f"{member['author']}-{n}", member["author"], sentence(chance, member["party"]))
        for member in POLITICIANS
        for n in range(60)
    ]
    seeds = [
        {"topic": topic, "text": " ".join(chance.sample(words.split(), 4))}
        for topic, words in SUBJECTS.items()
        for _ in range(40)
    ]
    links = [
        {"follower": f"fan_{fan}", "followed": member["author"]}
        for fan in range(300)
        for member in POLITICIANS
        if chance.random() < (0.6 if member["party"] == [*SIDES][fan % 2] else 0.08)
    ]
    return fit(speeches, POLITICIANS, order, seeds=seeds, follows=links if follows else None)


def batch(records):
    """Records as a source would yield them."""
    lines = [record if isinstance(record, bytes) else json.encode(record) for record in records]
    return parse_records(lines, Settings().input, lambda index: f"record {index}")


def score(db, *commits, model=None, **sections):
    """Open a scorer, make one commit for each list of records, and close it."""
    with Scorer(db, model or tiny_model(), Settings().updated(**sections)) as scorer:
        stage = scorer.text_stage()
        for number, records in enumerate(commits, 1):
            scorer.add(stage(batch(records)))
            scorer.commit(final=number == len(commits))


def rows(db, sql):
    return query(sql, db).to_pylist()
