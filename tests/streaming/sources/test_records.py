"""Bad records, limits and filters."""

import gzip
import json
import random
import tracemalloc

import pytest
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import parse_records
from hypothesis import given
from hypothesis import strategies as st

from tests.streaming.sources.lookalikes import ids, lines, read, reasons, simple, table

POST = simple(1, 100)[0]


def line(**changes):
    return json.dumps(POST | changes).encode()


BAD = {
    line()[:-9]: "the record is cut off",
    line() + line(): "not valid JSON",
    b"Traceback (most recent call last):": "not valid JSON",
    b"null": "not a JSON object",
    b"[1, 2]": "not a JSON object",
    line(text=None): "no text",
    line(id=""): "no id",
    line(id="NA"): "no id",
    line(id=True): "no id",
    line(created_at="2099-01-01T00:00:00Z"): "created_at is in the future",
    line(created_at="2024-02-30T00:00:00Z"): "created_at is not a date",
    line(created_at=0): "created_at is not a date",
    line(id=1.2316e18): "the id was rounded",
    line(text="x" * 100_001): "the text is longer",
    line().replace(b"Post", b"caf\xe9"): "not UTF-8",
    line(extra=0).replace(b" 0}", b"[" * 50_000 + b"]" * 50_000 + b"}"): "nested too deeply",
    b'{"notice": "follow", "author": "a"}': "the notice has no target",
    b'{"notice": "mute", "author": "a"}': "notice is not one of",
}
ODD = [
    line(id=100),
    line(author=" "),
    line(author=None),
    line(repost_of="a", reply_to=" b "),
    line(repost_of="a", reply_to="b", lang="en"),
    line(lang=float("nan"), text="NaN"),
    line(text="half a pair \ud83d"),
    line(created_at=1730842207),
    line(created_at="5 Nov 2024 21:30"),
    line(mentions="@a, @b", revision="2", lang=None),
    line(likes={"count": [3]}),
    line(**{"user": {"id": 1}, "user.id": {"old": 2}}),
    line(reply_to="Ann Lee"),
    line(reply_to=["ann", "bo"]),
    line(notice=None),
    line() + b",",
    line()[:-1] + b", }",
    b"  " + line() + b" \r",
    b"\xef\xbb\xbf" + line(),
]


@pytest.mark.parametrize("bad", BAD, ids=list(BAD.values()))
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_bad_line_costs_only_itself_and_is_placed(saved, bad, at):
    records = lines(simple(2)).splitlines()
    records.insert(at, bad)
    path = saved(b"\n".join(records), "posts.jsonl")
    for batch, place in (
        (read(path), f"{path}:{at + 1}"),
        (parse_records(records, InputSettings(), "offset {}".format), f"offset {at}"),
    ):
        assert ids(batch) == ["p0", "p1"]
        [reject] = batch.receipt.rejects
        assert BAD[bad] in reject.reason
        assert (reject.place, reject.content[:9]) == (place, bad[:9].decode())


@given(
    st.lists(st.sampled_from([*BAD, *ODD, line(), line(), b"", None]), max_size=5),
    st.sampled_from([1, 50]),
)
def test_a_record_reads_the_same_in_any_company(records, copies):
    alone = [parse_records([record], InputSettings(), str) for record in records] * copies
    records = records * copies
    whole = parse_records(records, InputSettings(), str)
    assert whole.posts.to_pylist() == [post for one in alone for post in one.posts.to_pylist()]
    assert reasons(whole) == [reason for one in alone for reason in reasons(one)]
    assert len(whole.posts) == sum(record in (*ODD, line()) for record in records)
    assert len(whole.posts) + len(reasons(whole)) + whole.receipt.passed.total() == len(records)


PIECES = [
    *(b'{ } [ ] , : " \\ \\" \\n \\u \\u00e9 \\ud83d \\ude00 \\u20AC - . 0 .0 1 e E+ e999'.split()),
    *(b'null true false nul {} [] ["a"] "id": "text":1, "lang":{}, "x":{"y":[{"z":2}]},'.split()),
    *(b" ", b"\t", b"\n", b"\0", b"\x7f", "é€😀".encode(), b"\xc0\x80", b"\xed\xa0\x80"),
    *(b"\xe0\x9f\x80", b"\xf4\x90\x80\x80", b"\xf0\x9f", b"\x80", b"9" * 19, b"x" * 70),
]
SPOILED = [
    line(text='Tab\t é € 😀 "quoted" \\' * 4, mentions=["a", "b c"], revision=2, lang=None),
    line(id=12, created_at=1730842207.0, more={"a": [1.5e-3, {"b": []}], "c": {}, "d": True}),
    json.dumps({"id": 1, "user": {"id": 7}, "date": "2024-11-05", "body": "é"}).encode(),
    b'{"notice":"delete","id":"p1"}',
]


def spoiled(chance):
    record = chance.choice(SPOILED)
    for _ in range(chance.choice([0, 1, 1, 2])):
        at = chance.randrange(len(record))
        record = record[:at] + chance.choice([b"", *PIECES]) + record[at + chance.randrange(3) :]
    return record


@pytest.mark.parametrize("assume", [{}, {"platform": "x"}])
def test_many_records_are_read_at_once_as_msgspec_reads_each(monkeypatch, assume):
    chance, settings = random.Random(len(assume)), InputSettings(assume=assume)
    records = [line(), *(spoiled(chance) for _ in range(4000)), line()]
    at_once = parse_records(records, settings, str)
    monkeypatch.setattr("hustings.streaming.sources.json.FEW", len(records))
    assert at_once == parse_records(records, settings, str)
    assert len(at_once.posts) > 1000 < len(at_once.receipt.rejects)


def test_records_with_other_names_read_the_same_at_once_as_one_by_one():
    post = {"n": 1, "by": {"name": "ann"}, "date": "2024-11-05", "body": "Yes"}
    settings = InputSettings(columns={"id": "n", "author": "by.name"})
    for odd in ({}, {"lang": "en"}, {"by": None}, {"n": "a"}, {"likes": 3}, {"notice": "delete"}):
        records = [json.dumps(record).encode() for record in [post] * 60 + [post | odd]]
        whole, last = (parse_records(some, settings, str) for some in (records, records[-1:]))
        assert whole.posts["text"][:60].to_pylist() == ["Yes"] * 60
        assert (whole.posts[60:], len(whole.notices)) == (last.posts, len(last.notices))
        assert reasons(whole) == reasons(last)


@pytest.mark.parametrize("between", [b"\r", b"", b",\n"])
def test_records_need_not_end_in_a_newline(saved, between):
    batch = read(saved(lines(simple(3)).replace(b"\n", between)))
    assert (ids(batch), reasons(batch)) == (["p0", "p1", "p2"], [])


def test_a_message_may_span_lines_but_two_may_not_share_one_post():
    halves = [line()[:-1] + b', "more": {}', b"}"]
    batch = parse_records([json.dumps(POST, indent=1).encode(), *halves], InputSettings(), str)
    assert (len(batch.posts), len(reasons(batch))) == (1, 2)
    batch = parse_records([line()] * 50 + halves + [line() + line()], InputSettings(), str)
    assert (len(batch.posts), len(reasons(batch))) == (50, 3)


@pytest.mark.parametrize("kind", ["lines", "array", "table"])
def test_an_oversized_record_is_refused_in_bounded_memory(saved, kind):
    write = {"lines": lines, "array": lambda all: json.dumps(all).encode(), "table": table}[kind]
    before, after = write([*simple(1), POST | {"text": "HUGE"}, *simple(1, 1)]).split(b"HUGE")
    megabyte = gzip.compress(b"a{ " * 350_000, 1)
    path = saved(gzip.compress(before) + megabyte * 150 + gzip.compress(after))
    tracemalloc.start()
    batch = read(path, max_record_bytes=1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ids(batch) == ["p0", "p1"]
    assert reasons(batch) == ["the record is larger than input.max_record_bytes"]
    assert peak < 100e6


def test_keywords_match_whole_words_in_any_case():
    texts = ["VOTE!", "#vote", "devote", "évote", "Élection", "early\nvoting", "c++", "総選挙です"]
    posts = [POST | {"id": text, "text": text} for text in texts]
    batch = read(posts, keywords=("vote", "élect*", "early voting", "c++", "選挙"))
    assert set(texts) - set(ids(batch)) == {"devote", "évote"}
    assert batch.receipt.passed == {("skipped", "no keyword"): 2}


def test_languages_keep_their_regions_and_unmarked_posts():
    posts = [
        POST | {"id": lang or "-", "lang": lang} for lang in ("en-GB", "fr", None, "und", "EN")
    ]
    assert ids(read(posts, languages=("en",))) == ["en-GB", "-", "und", "EN"]


BREAKS = {
    "unclosed text": lambda record: record.replace('Post 10"', "Post 10"),
    "unclosed key": lambda record: record.replace('"author"', '"author'),
    "unclosed first key": lambda record: record.replace('"id"', '"id', 1),
    "stray quote": lambda record: record.replace("Post 10", '5" of [rain'),
    "unclosed object": lambda record: record[:-1],
    "unclosed list": lambda record: record.replace("]", "", 1),
    "cut off": lambda record: record[: record.index("Post 10")],
}


@pytest.mark.parametrize("way", BREAKS)
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("last", [False, True])
def test_a_broken_record_in_an_array_costs_only_itself(saved, way, indent, last):
    more = {} if last else {"tags": [{"tag": "a"}, {"tag": "b"}], "user": {"id": 1}}
    posts = [{"seen": [1]} | post | more for post in simple(2000)]
    posts = [
        {"id": 0} | dict(sorted(post.items(), key=lambda it: it[0] == "text")) for post in posts
    ]
    records = [json.dumps(post, indent=indent) for post in posts]
    records[10] = BREAKS[way](records[10])
    batch = read(saved("[" + ", ".join(records) + "]", "posts.json"))
    assert ids(batch) == [f"p{index}" for index in range(2000) if index != 10]
    assert [reject.place.rpartition(", ")[2] for reject in batch.receipt.rejects] == ["record 11"]


def test_a_faulty_first_line_does_not_decide_how_a_file_is_read(saved):
    batch = read(saved(b'{"id": "p",\n "text": "cut\n' + lines(simple(5))))
    assert (len(batch.posts), batch.receipt.rejects[1].place[-2:]) == (5, ":2")
