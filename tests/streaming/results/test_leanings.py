"""The dashboard keeps scores and posts in memory. Its figures must stay those of the views."""

import random

import pytest
from hustings.schemas.settings import Settings
from hustings.services import fit
from hustings.streaming.results import sample as sampling
from hustings.streaming.results.leanings import Leanings
from hustings.streaming.results.periods import Period, minutes
from hustings.streaming.results.sample import SampledPosts
from hustings.streaming.results.scores import Scores
from hustings.streaming.results.timeline import Timeline
from hustings.streaming.scorer import Scorer
from numpy import array

from tests.support import POLITICIANS, SIDES, START, batch, post, sentence, stream, tiny_model

FIRST = int(minutes(START))
PERIOD = Period(FIRST, FIRST + 180, width=30)
COLUMNS = ("scored_posts", "ideology", "ideology_per_post", "left_share", "left_share_per_post")


def assert_agreement(scorer, held, sample):
    cursor, timeline = scorer.store.cursor(), Timeline(array([FIRST]), array([100]), FIRST, FIRST)

    def viewed(view, width, topic, more=""):
        sql = f"FROM {view}('{width} minutes', '{START}', '{reply.period.until}', {sample}{more})"
        return [
            row for row in cursor.sql(sql).to_arrow_table().to_pylist() if row.get("topic") == topic
        ]

    for view, topic in [("windows", None), ("topic_windows", 0)]:
        leanings = Leanings(cursor, *held, timeline, PERIOD, topic == 0, int(100 * sample))
        reply = leanings.about(topic)
        for width, shown in [(30, reply.windows), (180, [reply.overall])]:
            rows = viewed(view, width, topic)
            assert len(rows) == 180 // width
            for leaning, row in zip(shown, rows, strict=True):
                assert leaning.people == row["scored_authors"]
                found = [getattr(leaning, name) for name in COLUMNS]
                assert found == pytest.approx([row[name] for name in COLUMNS])
                reach = leaning.high_per_post - leaning.ideology_per_post
                assert reach == pytest.approx(1.96 * row["se_per_post"])
                if leaning.people:
                    assert leaning.high - leaning.ideology == pytest.approx(1.96 * row["se"])
                    assert leaning.left_share_low == pytest.approx(1 - row["right_share_high"])
        bins = viewed("ideology_distribution", 180, topic, f", by_topic := {topic == 0}")
        assert [(one.low, one.share) for one in reply.distribution] == [
            (row["low"], row["share"]) for row in bins
        ]


@pytest.mark.parametrize(
    ("store", "sample"),
    [({}, 1), ({}, 0.5), ({"identities": "none"}, 0.5), ({"retention_days": 0.05}, 0.5)],
)
def test_they_agree_as_people_post_change_and_go(tmp_path, monkeypatch, store, sample):
    monkeypatch.setattr(sampling, "HELD_SHARE", 0.5)
    monkeypatch.setattr(sampling, "CHUNK_POSTS", 300)
    records = stream(4000, authors=600, minutes=180)
    turncoat = [post(f"t{n}", records[-1]["author"], SIDES["Left"], 179) for n in range(20)]
    turncoat += [post(f"u{n}", records[-2]["author"], SIDES["Right"], 179) for n in range(20)]
    deletions = [{"notice": "delete", "id": record["id"]} for record in records[-1500::2]]
    held, settings = (Scores(), sampled := SampledPosts()), Settings().updated(store=store)
    with Scorer(tmp_path / "night.duckdb", tiny_model(), settings) as scorer:
        scorer.store.on_removal.append(sampled.removed)
        scorer.submit(batch(records[:1000]))
        sampled.catch_up(scorer.store.cursor())  # before these expire
        for change in (records[1000:], turncoat, deletions):
            scorer.submit(batch(change))
            assert_agreement(scorer, held, sample)
        assert scorer.outcomes["notice", "delete"] == len(deletions)
        assert scorer.forget(records[-1]["author"])
        assert_agreement(scorer, held, sample)
        assert_agreement(scorer, (Scores(), SampledPosts()), sample)


def test_the_posts_in_memory_follow_another_model_and_a_flood_of_deletions(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "HELD_SHARE", 1)
    monkeypatch.setattr(sampling, "MOST_REMOVALS", 2)
    members, chance = [*POLITICIANS, {"author": "citizen_1", "party": "Right"}], random.Random(0)
    speeches = [
        post(n, one["author"], sentence(chance, one["party"])) for n, one in enumerate(members * 60)
    ]
    fit(speeches, members, "Left,Right", seeds="none", out=tmp_path / "model")
    sampled, records = SampledPosts(), stream(200)
    with Scorer(tmp_path / "night.duckdb", tiny_model(), Settings()) as scorer:
        scorer.store.on_removal.append(sampled.removed)

        def agreed():
            held = sampled.catch_up(cursor := scorer.store.cursor())
            stored = (
                f"SELECT {', '.join(held.column_names)} FROM internal.posts WHERE politician < 0"
            )
            assert held == cursor.sql(f"{stored} ORDER BY serial").to_arrow_table()
            return len(held)

        scorer.submit(batch(records))
        assert agreed() == 200
        for record in records[:3]:
            scorer.submit(batch([{"notice": "delete", "id": record["id"]}]))
        assert agreed() == 197
        scorer.update(str(tmp_path / "model"))
        assert agreed() < 197
