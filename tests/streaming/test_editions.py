"""A campaign in which each side takes up words that no politician of the fit had used."""

import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from hustings.models.succession import successor
from hustings.schemas.settings import Settings
from hustings.services import HustingsError, Model, export, fit, forget, query, run, track, update
from hustings.services.alerts import alerting
from hustings.services.control import listening
from hustings.streaming import editions
from hustings.streaming.clock import NEVER, SECOND
from hustings.streaming.identity import Identity
from hustings.streaming.scorer import Scorer
from hustings.streaming.store import blocks, roster
from hustings.streaming.store.files import connect
from hustings.streaming.store.retention import seal
from hustings.streaming.store.terms import read_terms
from sklearn.metrics import roc_auc_score

from tests.support import POLITICIANS, START, batch, post, rows, score

CONSONANTS = "bdfgkmprtvz"
WORDS = [f"{a}o{b}u{c}ak" for a in CONSONANTS for b in CONSONANTS for c in CONSONANTS]
OLD, NEW, NEUTRAL = (WORDS[:40], WORDS[40:80]), (WORDS[80:100], WORDS[100:120]), WORDS[120:700]
ROSTER = [{"author": f"member{n}", "party": "LR"[n % 2]} for n in range(30)]
KEEP = {"identities": "keep"}
SCORES = "SELECT author, posts, terms, ideology, se FROM citizens ORDER BY author"


def text(chance, side, old=3, new=0, loyalty=0.75):
    def leaning(words, loyalty):
        return chance.choice(words[side if chance.random() < loyalty else 1 - side])

    words = [leaning(OLD, loyalty) for _ in range(old)] + [leaning(NEW, 0.9) for _ in range(new)]
    words += chance.sample(NEUTRAL, 8)
    return " ".join(chance.sample(words, len(words)))


def speeches(count, minute, seed=0, members=ROSTER, turned=False, **words):
    chance = random.Random(seed)
    return [
        post(f"{minute}-{n}-{seed}", member["author"], text(chance, side, **words), minute)
        for n in range(count)
        for member in [members[n % len(members)]]
        for side in [(member["party"] == "R") != turned]
    ]


def campaign(count=6000, people=2000, right=0.5, seed=0, minutes=60):
    """The citizens whose number is under `right` times `people` are on the right."""
    chance = random.Random(seed)
    return [
        post(
            f"{seed}-{n}", f"c{who}", text(chance, who < right * people, new=3), minutes * n / count
        )
        for n in range(count)
        for who in [chance.randrange(people)]
    ]


@pytest.fixture(scope="module")
def model():
    return fit(speeches(3000, -1000), ROSTER, "L,R", seeds="none")


POSTS = campaign() + speeches(300, 30, new=1)


@pytest.fixture(scope="module")
def night(model, tmp_path_factory):
    run(POSTS, db := tmp_path_factory.mktemp("editions") / "night", model, **KEEP)
    return db


def auc(db, right=1000):
    people = [row for row in rows(db, SCORES) if row["author"][1:].isdigit()]
    sides = [int(row["author"][1:]) < right for row in people]
    return roc_auc_score(sides, [row["ideology"] for row in people])


def last_edition(db):
    return rows(db, "FROM editions")[-1]


def test_an_edition_learns_the_new_words_and_frozen_does_not(model, night, tmp_path):
    run(POSTS[:3000], db := tmp_path / "frozen", model, frozen=True, **KEEP)
    run(POSTS[3000:], db, model, **KEEP)  # it stays frozen
    assert auc(db) < 0.95 and auc(night) > 0.98
    assert [row["fingerprint"] for row in rows(db, "FROM editions")] == [model.lexicon_fingerprint]
    edition = last_edition(night)
    assert set(edition["to_left"]) <= set(NEW[0]) and set(edition["to_right"]) <= set(NEW[1])
    assert edition["edition"] == 1 and edition["new_terms"] >= 40 and edition["moved"] > 0.1
    assert edition["post_agreement"] > last_edition(db)["post_agreement"] > 0.7


def test_an_edition_depends_only_on_the_set_of_posts(model, night, tmp_path, monkeypatch):
    monkeypatch.setattr(editions, "FILE_SLICE", 1700)
    extra = campaign(50, seed=1)
    shuffled = random.Random(0).sample(POSTS + extra, len(POSTS + extra))
    deletions = [{"notice": "delete", "id": one["id"]} for one in extra]
    for part in (shuffled[:2500], shuffled[2000:] + deletions):
        run(part, db := tmp_path / "night", model)  # under another key, too
    assert last_edition(db)["edition"] == 2
    assert last_edition(db)["fingerprint"] == last_edition(night)["fingerprint"]
    sql = "SELECT posts, terms, ideology, se FROM citizens ORDER BY ALL"
    assert query(sql, db) == query(sql, night)
    run(shuffled[:10], db, model)
    assert last_edition(db)["edition"] == 2


def test_nobody_is_scored_by_what_they_taught(model, tmp_path):
    """Those who share a word of their own fall into five folds, and each has too few others."""
    chance = random.Random(0)
    circle = [
        post(f"x{who}-{n}", f"x{who}", text(chance, 1, 6, 6, 1) + " zyxwvut")
        for who in range(5)
        for n in range(4)
    ]
    probes = [post(f"probe{who}", f"x{who}", "zyxwvut") for who in range(5)]
    run(POSTS + circle + probes, db := tmp_path / "night", model, **KEEP)
    export("model", out := tmp_path / "edition.model", db=db)
    assert Model.load(out).explain("zyxwvut").ideology > 0
    assert rows(db, "SELECT max(terms) AS n FROM posts WHERE id LIKE 'probe%'") == [{"n": 0}]


def test_an_edition_that_disorders_politicians_is_not_adopted(model, tmp_path):
    run(speeches(9000, 5, turned=True), db := tmp_path / "night", model)
    assert last_edition(db)["edition"] == 0 and last_edition(db)["post_agreement"] < 0.3


@pytest.mark.parametrize("right", [0.0, 0.1, 0.5, 0.9])
def test_shares_are_right_whatever_the_mix(model, tmp_path, right):
    run(posts := campaign(9000, 4000, right), db := tmp_path / "night", model, **KEEP)
    counted = [row["author"] for row in rows(db, "FROM citizens WHERE counted")]
    truth = np.mean([int(author[1:]) < right * 4000 for author in counted])
    (window,) = rows(db, "FROM windows('1 day')")
    assert window["posts"] == len(posts) and abs(window["right_share"] - truth) < 0.06
    assert window["right_share_low"] <= truth <= window["right_share_high"]


def test_a_platform_has_its_own_figures(model, tmp_path):
    posts = [one | {"platform": ["X", "Y"][int(one["author"][1:]) >= 900]} for one in campaign()]
    run(posts, db := tmp_path / "night", model)
    (x,), (y,) = (rows(db, f"FROM windows('1 day', platform := '{name}')") for name in "xy")
    assert x["posts"] == sum(one["platform"] == "X" for one in posts)
    assert x["right_share"] > 0.97 and y["right_share"] == pytest.approx(1 / 11, abs=0.03)
    assert rows(db, "FROM topic_windows('1 day', platform := 'z')") == []


def test_pasted_texts_move_neither_the_figures_nor_the_edition(model, night, tmp_path):
    chance, slogan = random.Random(0), " ".join(OLD[1][:8] + NEW[0][:2] + NEUTRAL[:4])
    pasted = [
        post(
            f"bot{n}", f"bot{n // 2}", f"{chance.choice(WORDS)} {slogan} {chance.choice(WORDS)}", 40
        )
        for n in range(3000)
    ]
    shutil.copy(night, db := tmp_path / "night")
    run(pasted[:1000], db, model, **KEEP)
    run(pasted[1000:], db, model, **KEEP)
    (before,), (after,) = (rows(one, "FROM windows('1 day')") for one in (night, db))
    assert after["scored_authors"] - before["scored_authors"] <= 10
    assert after["right_share"] == pytest.approx(before["right_share"], abs=0.01)
    assert before["copy_share"] == 0 and after["copy_share"] == pytest.approx(3000 / 9300, abs=0.01)
    assert last_edition(db)["citizens"] - last_edition(night)["citizens"] <= 10

    reposts = [one | {"id": f"re{one['id']}", "repost_of": "member1"} for one in pasted]
    run(reposts, db, model, **KEEP)
    assert rows(db, "SELECT bool_or(copied) AS any FROM posts WHERE id LIKE 're%'") == [
        {"any": False}
    ]


def test_a_live_run_renews_in_slices_and_survives_a_crash(model, night, tmp_path, monkeypatch):
    monkeypatch.setattr(editions, "LIVE_SLICE", 2000)
    settings, db = Settings().updated(store=KEEP), tmp_path / "night"
    with Scorer(db, model, settings, live=True) as scorer:
        scorer.submit(batch(POSTS))
        while not scorer.store.facts["edition"]:
            time.sleep(0.01)
            scorer.commit()
        assert scorer.store.facts["to_rescore"] == [2000, len(POSTS)]
    assert query(SCORES, db) != query(SCORES, night)
    with Scorer(db, model, settings, live=True) as scorer:
        for _ in range(3):
            scorer.commit()
    assert query(SCORES, db) == query(SCORES, night)


def stored_words(db):
    """All that the key would reveal, deleted or not."""
    cipher = Identity.load(Settings().store, db).cipher
    with closing(connect(db, read_only=True)) as connection:
        stored = blocks._stored(connection, cipher, "terms", "true")
        readable = sum(len(tokens) for _, tokens in read_terms(connection, cipher))
    return {word for block in stored for word in block.tokens.words.to_pylist()}, readable


def test_terms_are_encrypted_and_leave_with_their_posts(model, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "LOOSE_BLOCKS", 3)
    secrets = ["deletedword", "forgottenword", "expiredword", "keptword"]
    posts = [post(word, word, word, -3000 * (word == "expiredword")) for word in secrets]
    with Scorer(db := tmp_path / "night", model, Settings(), live=True) as scorer:
        for one in posts + campaign(6):
            scorer.submit(batch([one]))
    assert stored_words(db)[0] >= set(secrets) and b"keptword" not in db.read_bytes()
    settings = Settings().updated(store={"retention_days": 1})
    run(
        [*campaign(40, seed=1), {"notice": "delete", "id": "deletedword"}],
        db,
        model,
        settings=settings,
    )
    forget("forgottenword", db)
    words, readable = stored_words(db)
    assert words & set(secrets) == {"keptword"} and readable == 47


def test_posts_beyond_the_horizon_keep_their_sums(model, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_POSTS", 1000)
    settings = Settings().updated(store={"terms_horizon": 4000})
    early = [post("early", "early", " ".join(OLD[1][:5] + NEW[0][:5]))]
    with Scorer(db := tmp_path / "night", model, settings.updated(store=KEEP)) as scorer:
        for start in range(0, len(POSTS), 2000):
            scorer.submit(batch((early + POSTS)[start : start + 2000]))
        scorer.commit(final=True)
    (kept,) = rows(db, "FROM citizens WHERE author = 'early'")
    assert kept["ideology"] == pytest.approx(model.explain(early[0]["text"]).ideology)
    assert kept["edition"] == 1


def test_words_that_a_few_politicians_took_up_by_chance_sway_nobody(model, tmp_path):
    """Three of one side mention a story, and then half of everybody's posts are about it."""
    story = " " + " ".join(WORDS[800:806])
    theirs = speeches(3, 5, members=ROSTER[1:6:2])
    posts = [one | {"text": one["text"] + story * (n % 2)} for n, one in enumerate(campaign())]
    run(posts + [one | {"text": story} for one in theirs], db := tmp_path / "night", model, **KEEP)
    (window,) = rows(db, "FROM windows('1 day')")
    assert auc(db) > 0.93  # as the model alone gives
    assert window["right_share"] == pytest.approx(0.5, abs=0.04)


NEWCOMER = {"author": "newcomer", "party": "R"}
LATER_ROSTER = [NEWCOMER, *ROSTER[:1], ROSTER[1] | {"party": "L"}, *ROSTER[3:]]  # member2 has gone
NEWS = speeches(20, 10, members=[NEWCOMER])


@pytest.fixture(scope="module")
def refitted():
    return fit(speeches(2000, -900, 1, LATER_ROSTER), LATER_ROSTER, "L,R", seeds="none")


@pytest.mark.parametrize("frozen", [False, True])
def test_an_update_gives_what_a_fresh_run_would(model, refitted, tmp_path, frozen):
    posts = [one for one in NEWS + POSTS if one["author"] != "member2"]
    run(posts, fresh := tmp_path / "fresh", refitted, frozen=frozen, **KEEP)
    run(posts[:4000], db := tmp_path / "night", model, frozen=frozen, **KEEP)
    track("all", f"NOT {WORDS[-1]}", db)
    assert update(refitted, db) == last_edition(db)["edition"] > 0
    run(posts[4000:5000], db, model, **KEEP)
    run(posts[5000:], db, refitted, **KEEP)
    assert last_edition(db)["fingerprint"] == last_edition(fresh)["fingerprint"]
    for sql in (
        SCORES,
        "FROM politicians ORDER BY author",
        "SELECT id, author, role, party, ideology FROM posts ORDER BY id",
        "SELECT role, party, sum(posts) FROM volume('1 day') GROUP BY ALL ORDER BY ALL",
    ):
        assert query(sql, db) == query(sql, fresh), sql
    counts = "SELECT politician_posts FROM {}windows('1 day')"
    assert rows(db, counts.format("tracker_")) == rows(fresh, counts.format(""))


def test_a_live_update_reaches_keywords_and_batches_under_way(model, refitted, tmp_path):
    db, settings = tmp_path / "night", Settings().updated(store=KEEP, input={"keywords": ["none"]})
    with Scorer(db, model, settings, live=True) as scorer, listening(scorer):
        under_way = scorer.text_stage()(batch([*NEWS[:2], *speeches(3, 1), *campaign(1)]))
        with pytest.raises(HustingsError, match="reads text in another way"):
            update(replace(refitted, text=model.text.model_copy(update={"stop_words": ()})), db)
        update(refitted, db)
        scorer.add(under_way)
        scorer.commit()
        assert "newcomer" in scorer.settings.input.exempt
    found = rows(db, "SELECT party, ideology FROM posts ORDER BY serial")
    assert [row["party"] for row in found] == ["R", "R", "L", "L", None, None]
    assert found[-1]["ideology"] == pytest.approx(refitted.explain(campaign(1)[0]["text"]).ideology)
    run([one | {"id": "later"} for one in NEWS[:1]], db, model, settings=settings)
    assert rows(db, "SELECT party FROM posts WHERE id = 'later'") == [{"party": "R"}]


def test_a_files_shift_is_judged_by_an_edition_that_knows_its_words(model, tmp_path):
    """The left comes to the fore, mocking the right in words that politicians used only before."""
    chance, mocked = random.Random(0), " ".join(WORDS[900:903])
    earlier = [one | {"text": mocked} for one in speeches(30, 1, members=ROSTER[1::2])]
    rally = [
        post(f"rally{n}", f"new{n // 2}", f"{text(chance, 0, 1, 4)} {mocked}", 120 + n / 100)
        for n in range(1500)
    ]
    echoes = [one | {"text": mocked} for one in speeches(150, 121, members=ROSTER[::2])]
    run(earlier + campaign(minutes=120), db := tmp_path / "night", model)
    with Scorer(db, model, Settings()) as scorer, alerting(scorer, None):
        scorer.submit(batch(rally + echoes))
        scorer.commit(final=True)
    shifts = rows(db, "SELECT title, edition FROM alerts WHERE rule = 'ideology_shift'")
    assert shifts == [{"title": "Shift to the left", "edition": last_edition(db)["edition"]}]


def test_a_pipe_that_turns_live_gets_timed_editions(model, tmp_path):
    with Scorer(tmp_path / "night", model, Settings()) as scorer:
        scorer.set_live(True)
        scorer.submit(batch(POSTS))
        assert scorer._editions._learning.result().edition
        scorer.commit()
        assert scorer.store.facts["edition"] == 1 and not scorer.commit().provisional


def test_a_rung_too_near_the_last_edition_is_passed_over(model, tmp_path):
    with Scorer(tmp_path / "night", model, Settings()) as scorer:
        rung = scorer._editions.rung(12_000_000)
        for short, expected in ((editions.MIN_POSTS, rung), (10, None)):
            with scorer.store.transaction():
                scorer.store.remember(tried_before=rung - short)
            assert scorer._editions.rung(12_000_000) == expected


def test_a_lowered_horizon_outlasts_a_restart(tmp_path):
    for given, expected in ((500, 500), (None, 500), (10_000_000, 10_000_000)):
        settings = Settings().updated(store={"terms_horizon": given})
        with Scorer(tmp_path / "night", None, settings) as scorer:
            assert scorer.settings.store.terms_horizon == expected


def test_a_promoted_citizens_posts_are_a_politicians_at_once(model, refitted, tmp_path):
    with Scorer(tmp_path / "night", model, Settings(), live=True) as scorer:
        scorer.submit(batch(NEWS))
        marks = "SELECT count(standing), count(*) FILTER (excess) FROM internal.posts"
        assert min(scorer.store.personal.sql(marks).fetchall()[0]) > 0
        with scorer.store.transaction():
            roster.describe(scorer.store, later := successor(model, refitted))
            _, after = roster.refile(scorer.store, later, scorer.identity)
        assert scorer.store.personal.sql(marks).fetchall()[0] == (0, 0)
        assert not any(after["excess"].to_pylist())


def test_an_update_counts_links_by_the_new_list(tmp_path):
    chance, members = random.Random(0), [NEWCOMER, *POLITICIANS[1:]]
    links = [
        {"follower": f"fan_{fan}", "followed": member["author"]}
        for fan in range(300)
        for member in members
        if chance.random() < (0.6 if member["party"][0] == "LR"[fan % 2] else 0.08)
    ]
    members[0] = NEWCOMER | {"party": "Right"}
    old = fit(None, POLITICIANS[1:], "Left,Right", follows=links, seeds="none")
    new = fit(None, [members[0], *members[2:]], "Left,Right", follows=links, seeds="none")
    follows = [
        {"notice": "follow", "author": who, "target": target}
        for who in ("ann", "newcomer")
        for target in ("left_1", "left_2", "left_3")  # the first is dropped
    ]
    score(db := tmp_path / "night", follows, model=old, store=KEEP)
    update(new, db)
    assert rows(db, "SELECT author, links FROM citizens") == [{"author": "ann", "links": 2}]


def test_overlapping_updates_follow_one_another(model, refitted, tmp_path, monkeypatch):
    refitted.save(path := tmp_path / "model")
    earlier = []

    def slow(old, new):
        earlier.append(len(old.roster))
        time.sleep(0.1)
        return successor(old, new)

    monkeypatch.setattr("hustings.streaming.scorer.successor", slow)
    with Scorer(tmp_path / "night", model, Settings()) as scorer, ThreadPoolExecutor(2) as pool:
        list(pool.map(scorer.update, [str(path)] * 2))
    assert earlier == [len(ROSTER), len(ROSTER) + 1]


def test_an_update_converts_the_sums_of_sealed_posts(model, tmp_path):
    starker = speeches(1000, -900, loyalty=0.95)
    fit(starker, ROSTER, "L,R", seeds="none", out=(path := tmp_path / "model"))
    settings = Settings().updated(store={"identities": "none"})
    with Scorer(tmp_path / "night", model, settings, live=True) as scorer:
        said = " ".join(OLD[1][:28] + OLD[0][:12])  # so often that no pull towards zero is left
        scorer.submit(batch([post(n, "ann", said) for n in range(500)]))
        before = scorer.store.personal.sql("SELECT ideology FROM citizens").fetchall()[0][0]
        with scorer.store.transaction():
            seal(scorer.store, NEVER)
        scorer.update(str(path))
        (found,) = scorer.store.personal.sql("SELECT ideology FROM citizens").fetchall()[0]
    assert found == pytest.approx(before, abs=0.05)


def begin_rescoring(scorer, posts):
    scorer.submit(batch(posts))
    while not scorer.store.facts["edition"]:
        time.sleep(0.01)
        scorer.commit()


def assert_last_posts_stand_as_their_authors(scorer, since):
    """Once the rescoring has ended. Rows before that serial had been rescored earlier."""
    while scorer.store.facts["to_rescore"]:
        scorer.commit()
    last_posts = f"""
        SELECT arg_max_null(standing, serial) AS stood, arg_max(estimate, commit) AS stands
        FROM internal.posts JOIN internal.scores USING (author)
        GROUP BY author HAVING max(serial) >= {since} AND arg_max_null(score, commit) IS NOT NULL
    """
    stood, stands = scorer.store.personal.sql(last_posts).to_arrow_table().columns
    assert len(stood) > 1000 and np.allclose(stood, stands, atol=1e-5)


@pytest.mark.parametrize("restarts", [False, True])
def test_standing_leaves_out_deleted_and_unsigned_posts(model, tmp_path, monkeypatch, restarts):
    monkeypatch.setattr(editions, "LIVE_SLICE", 1500)
    settings, db = Settings().updated(store=KEEP), tmp_path / "night"
    unsigned = [one | {"author": ""} for one in campaign(30, seed=1)]
    newest = [one | {"author": "newest"} for one in campaign(3, seed=2)]
    with ExitStack() as stack:
        scorer = stack.enter_context(Scorer(db, model, settings, live=True))
        begin_rescoring(scorer, POSTS + unsigned + newest)
        if restarts:
            stack.close()
            scorer = stack.enter_context(Scorer(db, model, settings, live=True))
        scorer.commit()
        scorer.submit(batch([{"notice": "delete", "id": one["id"]} for one in POSTS[:4000:7]]))
        assert_last_posts_stand_as_their_authors(scorer, 3000)


def test_standing_holds_posts_that_were_sealed_between_slices(model, tmp_path, monkeypatch):
    monkeypatch.setattr(editions, "LIVE_SLICE", 1500)
    settings = Settings().updated(store={"identities": "none"})
    earlier = [one | {"created_at": post(0, "", "", -60)["created_at"]} for one in POSTS[:4000]]
    with Scorer(tmp_path / "night", model, settings, live=True) as scorer:
        begin_rescoring(scorer, earlier + POSTS[4000:])
        with scorer.store.transaction():
            scorer._retention._seal_before(int(START.timestamp()) * SECOND)
        assert_last_posts_stand_as_their_authors(scorer, 4000)


def test_standing_holds_posts_that_a_lowered_horizon_passes_over(model, tmp_path, monkeypatch):
    monkeypatch.setattr(editions, "LIVE_SLICE", 500)
    monkeypatch.setattr(blocks, "BLOCK_POSTS", 500)
    with Scorer(db := tmp_path / "night", model, Settings(), live=True) as scorer:
        for start in range(0, 5000, 500):
            scorer.add(scorer.text_stage()(batch(POSTS[start : start + 500])))
        begin_rescoring(scorer, POSTS[5000:])
    with Scorer(db, model, Settings().updated(store={"terms_horizon": 3000}), live=True) as scorer:
        scorer.commit()
        scorer.submit(batch(campaign(1, seed=1)))
        assert_last_posts_stand_as_their_authors(scorer, 4000)


def test_a_few_texts_among_many_posts_are_not_written_over_and_over(model, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "LOOSE_POSTS", 30)
    with Scorer(tmp_path / "night", model, Settings(), live=True) as scorer:
        for seed in range(5):
            scorer.submit(batch(speeches(1, 0, seed) + campaign(20, seed=seed)))
        kinds = "SELECT kind, count(DISTINCT first) FROM internal.blocks GROUP BY kind"
        found = dict(scorer.store.personal.sql(kinds).fetchall())
    assert found["terms"] < found["texts"] == 5
