"""Posts without authors are never the tenth person, however many there are."""

import json

import pyarrow as pa
import pytest
from hustings.schemas.settings import Settings
from hustings.streaming.sources import parse_records

from tests.support import post, stream

UNSIGNED = Settings().updated(input={"assume": {"author": ""}}).input
ASIDES = ("walrus", "otter", "heron", "badger", "lynx", "marten", "stoat", "vole", "shrew", "newt")
ON_HEALTH = [one for one in stream(400, authors=60) if "nurses" in one["text"]]


def claims(kind, authors):
    """On schools, each in words of its own."""
    return [
        post(
            kind + aside,
            author,
            f"Teachers, pupils, exams! {aside}{kind} {kind}{aside} {aside}",
            20,
        )
        for author, aside in zip(authors, ASIDES, strict=False)
    ]


@pytest.mark.parametrize(("people", "posts"), [(9, 0), (10, 30)])
def test_in_searches_topics_trackers_and_evidence(site, people, posts):
    site = site(ON_HEALTH, store={"keep_text": True})
    # Within a search, a topic's people are told apart by the last six bits of their keys.
    names = [f"user_{number}" for number in range(200)]
    keys = site.scorer.identity.author_keys(pa.array(names))
    apart = [name for bits, name in dict(zip(keys % 64, names, strict=True)).items() if bits < 63]
    site.add(claims("signed", apart[:people]))
    unsigned = claims("first", ASIDES) + claims("second", ASIDES)
    lines = [json.dumps({k: v for k, v in one.items() if k != "author"}) for one in unsigned]
    site.scorer.submit(parse_records([*map(str.encode, lines)], UNSIGNED, str))
    site.post("/api/trackers", json={"name": "Exams", "query": "exams"}).raise_for_status()
    schools = next(one["topic"] for one in site.figures("topics") if one["label"] == "Schools")

    activity = site.figures("activity", q="exams")
    assert (activity["posts"], activity["narrowing"]["too_few"]) == (posts, not posts)

    wider = {"q": "exams OR nurses"}  # it has enough people, so each part needs its own floor
    assert site.figures("activity", **wider)["posts"] == len(ON_HEALTH) + people + 20
    assert site.figures("activity", **wider, topic=schools)["posts"] == posts
    for view in ({}, wider):
        assert site.figures("trackers", **view)["trackers"][0]["posts"] == posts
        evidence = site.figures("evidence", **view, topic=schools)
        assert [one["people"] for one in evidence["wording"]] == ([10] if posts else [])
        assert bool(evidence["citizens"]) == bool(posts)
