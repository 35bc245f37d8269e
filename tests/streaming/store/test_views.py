import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hustings.models.ideology.groups import reliability
from hustings.schemas.errors import StoreError
from hustings.schemas.settings import Settings
from hustings.services import query, rename
from hustings.streaming.scorer import Scorer

from tests.support import START, batch, post, rows, score, stream, tiny_model

KEEP = {"identities": "keep"}


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    db = tmp_path_factory.mktemp("views") / "night.duckdb"
    extras = [post("p", "left_1", "union hospital nurses", 3), post("q", "quiet", "zzz", 3)]
    score(db, stream(1500, authors=400, minutes=45) + extras, store=KEEP)
    return db


@pytest.fixture(scope="module")
def joined(night):
    posts = query("SELECT * EXCLUDE (ideology, terms) FROM posts", night).to_pandas()
    posts["start"] = posts.created_at.dt.floor("15min")
    people = query("FROM citizens WHERE counted", night).to_pandas()
    numbers = json.loads(query("SELECT internal.fact('correction')", night)[0][0].as_py())
    people["estimate"] = people.ideology / reliability(people.terms, numbers)
    people["lean"] = np.tanh(numbers["sharpness"] * people.ideology / people.se / 2)
    return posts.merge(people, how="left")


def scored_posts(posts):
    """Those of people who count, and who did more than paste."""
    return posts[~posts.groupby("author").copied.transform("all")].dropna(subset="ideology")


def left_share(rows):
    return 0.5 - 0.5 * rows.lean.sum() / (rows.lean**2).sum()


@pytest.mark.parametrize(
    ("view", "keys"), [("windows", ["start"]), ("topic_windows", ["start", "topic"])]
)
def test_windows_agree_with_pandas(night, joined, view, keys):
    found = query(f"FROM {view}('15 minutes')", night).to_pandas().set_index(keys)
    groups = joined.groupby(keys)
    assert len(found) == len(groups) >= 3
    for key, posts in groups:
        row, scored = found.loc[key if len(key) > 1 else key[0]], scored_posts(posts)
        people = scored.drop_duplicates("author")
        assert (row.posts, row.politician_posts) == (len(posts), sum(posts.role == "politician"))
        assert row.authors == posts[posts.role != "politician"].author.nunique()
        assert (row.scored_authors, row.scored_posts) == (len(people), len(scored))
        if len(people) > 20:
            assert row.ideology == pytest.approx(people.estimate.mean())
            assert row.se == pytest.approx(people.estimate.sem())
            assert row.ideology_per_post == pytest.approx(scored.estimate.mean())
            assert row.left_share == pytest.approx(left_share(people))
            assert row.left_share_per_post == pytest.approx(left_share(scored))


def test_the_distribution_is_a_histogram_of_people(night, joined):
    found = query("FROM ideology_distribution('1 hour')", night).to_pandas()
    people = scored_posts(joined).drop_duplicates("author").ideology.clip(-3, 2.9)
    expected = (np.floor(people * 4) / 4).value_counts().sort_index()
    assert dict(zip(found.low, found.authors, strict=True)) == expected.to_dict()
    assert found.share.sum() == pytest.approx(1)


def test_windows_count_from_since(night, joined):
    since, until = START + pd.Timedelta("7min"), START + pd.Timedelta("20min")
    (row,) = query("FROM windows('13 minutes', ?, ?)", night, [since, until]).to_pylist()
    assert row["start"] == since
    assert row["posts"] == joined.created_at.between(since, until, "left").sum()
    with pytest.raises(StoreError, match="whole number of minutes"):
        query("FROM windows('90 seconds')", night)


def test_one_loud_account_cannot_move_the_public(tmp_path):
    loud = [post(f"loud{n}", "loud", "liberty borders faith thrift") for n in range(10_000)]
    score(db := tmp_path / "night", stream(2000, authors=500))
    (before,) = rows(db, "FROM windows('1 hour')")
    score(db, loud)
    (after,) = rows(db, "FROM windows('1 hour')")
    assert abs(after["ideology"] - before["ideology"]) < 0.01
    assert after["ideology_per_post"] > 0.5
    assert after["se_per_post"] > 10 * before["se_per_post"]


def test_intervals_for_a_mean_cover_the_truth(tmp_path):
    score(db := tmp_path / "night", stream(30_000, authors=20_000, minutes=600))
    found, (truth,) = query("FROM minutes", db).to_pandas(), rows(db, "FROM windows('10 days')")
    for mean, se in [("ideology", "se"), ("ideology_per_post", "se_per_post")]:
        assert (
            0.92 < (abs(found[mean] - truth["ideology_per_post"]) < 1.96 * found[se]).mean() < 0.98
        )


def test_history_follows_merges_and_renames(tmp_path):
    with Scorer(db := tmp_path / "night", tiny_model(), Settings()) as scorer:
        scorer.submit(batch(stream(200)))
        before = dict(scorer.store.cursor().sql("SELECT topic, posts FROM topics").fetchall())
        sampler = scorer._topics.sampler
        described = sampler.describe(scorer._topics.spellings.spell)
        merges = {0: 1, 1: 2}
        sampler.describe = lambda _: [replace(t, merged_into=merges.get(t.id)) for t in described]
        scorer.submit(batch([post("last", "ada", "short")]))
    rename(0, "Everything", db)
    total = before[0] + before[1] + before[2]
    for source in ("topics", "topic_windows('1 day')", "volume('1 day')"):
        sql = f"SELECT topic_label, posts FROM {source} WHERE topic <= 2"
        assert rows(db, sql) == [{"topic_label": "Everything", "posts": total}]
    assert len(rows(db, "FROM posts WHERE topic_label = 'Everything'")) == total
