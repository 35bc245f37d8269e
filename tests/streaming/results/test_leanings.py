"""The dashboard keeps scores in memory. Its figures must stay those of the database's views."""

import pytest
from hustings.schemas.settings import Settings
from hustings.streaming.results.leanings import Leanings
from hustings.streaming.results.periods import Period, minutes
from hustings.streaming.results.scores import Scores
from hustings.streaming.results.timeline import Timeline
from hustings.streaming.scorer import Scorer
from numpy import array

from tests.support import SIDES, START, batch, post, stream, tiny_model

FIRST = int(minutes(START))
PERIOD = Period(FIRST, FIRST + 180, width=30)
COLUMNS = ("scored_posts", "ideology", "ideology_per_post", "left_share", "left_share_per_post")


def assert_agreement(scorer, scores, sample):
    cursor, timeline = scorer.store.cursor(), Timeline(array([FIRST]), array([100]), FIRST, FIRST)
    for view, topic in [("windows", None), ("topic_windows", 0)]:
        leanings = Leanings(cursor, scores, timeline, PERIOD, topic == 0, int(100 * sample))
        reply = leanings.about(topic)
        for width, shown in [(30, reply.windows), (180, [reply.overall])]:
            sql = f"FROM {view}('{width} minutes', '{START}', '{reply.period.until}', {sample})"
            rows = cursor.sql(sql).to_arrow_table().to_pylist()
            rows = [row for row in rows if row.get("topic") == topic]
            assert len(rows) == 180 // width
            for leaning, row in zip(shown, rows, strict=True):
                assert leaning.people == row["scored_authors"]
                found = [getattr(leaning, name) for name in COLUMNS]
                assert found == pytest.approx([row[name] for name in COLUMNS])
                reach = leaning.high_per_post - leaning.ideology_per_post
                assert reach == pytest.approx(1.96 * row["se_per_post"])


@pytest.mark.parametrize(
    ("store", "sample"),
    [({}, 1), ({}, 0.5), ({"identities": "none"}, 1), ({"retention_days": 0.05}, 1)],
)
def test_they_agree_as_people_post_change_and_go(tmp_path, store, sample):
    records = stream(4000, authors=600, minutes=180)
    turncoat = [post(f"t{n}", records[-1]["author"], SIDES["Left"], 179) for n in range(20)]
    turncoat += [post(f"u{n}", records[-2]["author"], SIDES["Right"], 179) for n in range(20)]
    deletions = [{"notice": "delete", "id": record["id"]} for record in records[-1500::2]]
    scores, settings = Scores(), Settings().updated(store=store)
    with Scorer(tmp_path / "night.duckdb", tiny_model(), settings) as scorer:
        for change in (records, turncoat, deletions):
            scorer.submit(batch(change))
            assert_agreement(scorer, scores, sample)
        assert scorer.outcomes["notice", "delete"] == len(deletions)
        assert scorer.forget(records[-1]["author"])
        assert_agreement(scorer, scores, sample)
        assert_agreement(scorer, Scores(), sample)
