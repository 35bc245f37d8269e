"""Stories and words in the database: who can make them, restarts, and an editor's changes."""

import random
import shutil

import pytest
from hustings.models.text import Analyzer
from hustings.schemas.errors import InputError
from hustings.schemas.settings import Settings
from hustings.services import hide, merge, query, rename, run, undo
from hustings.services.control import listening, reading
from hustings.streaming.kafka.outputs import shown_topics
from hustings.streaming.results.overview import find_alert
from hustings.streaming.results.topics import Merges, read_labels
from hustings.streaming.scorer import Scorer
from hustings.streaming.store import excess, words

from tests.support import batch, post, rows, score, stream, tiny_model

STORIES = {"Eastmere blackout": 3, "ferry capsized": 7}
SIZES = "SELECT topic_label, posts FROM topics ORDER BY topic"
WORDS = "SELECT word, number FROM internal.vocabulary"


def night(seed=0, first=1200):
    """From the post `first` on, every tenth is about each story."""
    posts, chance = stream(2000, authors=400, seed=seed), random.Random(seed)
    for phrase, place in STORIES.items():
        for record in posts[first + place :: 10]:
            record["text"] += f". {phrase}"
    for record in posts[::50]:
        record["text"] += " " + chance.choice(["Marched", "marches", "marching"])
    return posts


def word_counts(db):
    spelt = {row["number"]: row["word"] for row in rows(db, WORDS)}
    sums = words.merged(query("SELECT 0 AS whole, uses FROM internal.words", db), ["whole"])
    counts = {}
    for entry in words.unpacked(sums).to_pylist():
        counts[spelt.get(entry["number"])] = (
            counts.get(spelt.get(entry["number"]), 0) + entry["uses"]
        )
    return counts


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    score(db := tmp_path_factory.mktemp("stories") / "night", night(), ideology={"frozen": True})
    return db


@pytest.fixture
def db(whole, tmp_path):
    shutil.copytree(whole.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / whole.name


def test_restarts_change_no_word_count_and_no_label(whole, tmp_path):
    posts = night()
    for start, end in ((0, 2), (2, 70), (70, 1370), (1370, 2000)):
        score(tmp_path / "cut", posts[start:end], ideology={"frozen": True})
    assert word_counts(tmp_path / "cut") == word_counts(whole)
    assert sum(uses for word, uses in word_counts(whole).items() if word.startswith("march")) == 40
    assert rows(tmp_path / "cut", "FROM topics") == rows(whole, "FROM topics")
    assert {row["topic_label"] for row in rows(whole, "FROM topics WHERE born_at NOTNULL")} == {
        *STORIES
    }


@pytest.mark.parametrize("identities", ["pseudonyms", "none"])
def test_what_two_people_write_is_neither_stored_nor_shown(tmp_path, identities):
    own = [post(f"x{n}", f"pest_{n % 2}", "Adaquill Lanternway Zorvath", 30) for n in range(60)]
    score(db := tmp_path / "night", stream(500), own, store={"identities": identities})
    assert not rows(db, "FROM topics WHERE born_at NOTNULL")
    key = Analyzer().analyze(["Zorvath"]).keys
    assert b"zorvath" not in db.read_bytes().lower() and key.tobytes() not in db.read_bytes()
    assert word_counts(db)[None] == 180


def test_nothing_stored_has_a_sentence_in_order(tmp_path):
    sentence = "quill hides silver beneath loose floorboards behind lantern cottage parlour"
    score(db := tmp_path / "night", *([post(n, f"user_{n}", sentence, 60 * n)] for n in range(3)))
    spelt = {row["number"]: row["word"] for row in rows(db, WORDS)}
    entries = words.unpacked(query("FROM internal.words LIMIT 1", db))["number"]
    assert sorted(spelt.values()) == sorted(sentence.split())
    for numbers in (spelt, sorted(spelt), entries.to_pylist()):
        assert " ".join(map(spelt.get, numbers))[:18] not in sentence


def test_one_account_cannot_take_over_salience(tmp_path, monkeypatch):
    monkeypatch.setattr(excess, "REMEMBERED", 1500)
    flood = [post(f"x{n}", "pest", "hospital doctors nurses clinic", 10) for n in range(1000)]
    others = [post(n, f"user_{n}", "teachers pupils classroom exams", 10) for n in range(980)]
    for part in (others + flood[:300], flood[300:]):
        score(db := tmp_path / "night", part, ideology={"frozen": True})
    sql = "SELECT posts, citizen_salience FROM topic_windows('1 hour') WHERE topic_label = 'Health'"
    assert rows(db, sql) == [{"posts": 1000, "citizen_salience": 0.02}]  # ten in each stretch
    score(db, [{"notice": "delete_account", "author": "pest"}])
    assert rows(db, "SELECT sum(excess)::INT AS left FROM volume('1 hour')") == [{"left": 0}]


def test_a_merge_holds_for_later_posts_and_is_undone_exactly(db):
    with (
        Scorer(db, tiny_model(), Settings().updated(ideology={"frozen": True})) as scorer,
        listening(scorer),
    ):
        made = merge("ferry capsized", "eastmere blackout", db)
        scorer.submit(batch(night(seed=1, first=0)[:200]))
        merged = {row["topic_label"]: row["posts"] for row in rows(db, SIZES)}
        assert rows(db, "SELECT topic FROM merged_topics") == [{"topic": made.topic}]
    assert undo(db).undone
    apart = {row["topic_label"]: row["posts"] for row in rows(db, SIZES)}
    assert "ferry capsized" not in merged and apart["ferry capsized"] > 80
    assert merged["Eastmere blackout"] == sum(apart[story] for story in STORIES)


def test_a_hidden_story_gives_its_posts_back_to_their_areas(db):
    before, told = rows(db, SIZES), "SELECT serial FROM posts WHERE topic_label = 'ferry capsized'"
    serials = [row["serial"] for row in rows(db, told)]
    edit = hide("ferry capsized", db).edit
    rename("Health", "Care", db)
    for source in ("topics", "posts", "topic_windows('1 hour')", "volume('1 hour')"):
        assert not rows(db, f"FROM {source} WHERE topic_label LIKE 'ferry%'")
    assert not rows(db, f"FROM posts WHERE serial IN {serials} AND topic_label <> area")
    assert rows(db, "SELECT sum(posts)::INT AS posts FROM topics") == [{"posts": 2000}]
    undo(db, edit), undo(db)
    assert rows(db, SIZES) == before


def test_an_alert_keeps_its_label_and_says_where_its_story_went(db):
    ferry = rename("ferry capsized", "The ferry", db).topic
    with (
        Scorer(db, tiny_model(), Settings().updated(ideology={"frozen": True})) as scorer,
        scorer.store.transaction(),
    ):
        scorer.store.durable.execute(
            "INSERT INTO internal.alerts BY NAME SELECT 'a' id, 'r' AS rule, 'new_topic' AS kind,"
            " 'firing' AS state, now() AS started_at, now() AS fired_at, ? AS topic,"
            " 'The ferry' AS topic_label, 1 AS value, 0 AS baseline, 9 AS authors, [] AS terms,"
            " 'New' AS title, 'Up.' AS message",
            [ferry],
        )
    merge(ferry, "Eastmere blackout", db)
    with reading(db) as reader:
        alert = find_alert(reader.ask, "a")
    assert alert.topic_label == "The ferry"
    assert alert.message.endswith("merged into “Eastmere blackout”.")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda db: rename("ferry capsized", "EASTMERE  blackout", db), "or merge topic"),
        (lambda db: rename("ferry capsized", "health", db), "Choose another label."),
        (lambda db: merge("ferry capsized", "ferry capsized", db), "one story already"),
        (lambda db: merge("ferry capsized", "Health", db), "not a story"),
        (lambda db: hide(999, db), "no topic 999"),
        (undo, "no edit to undo"),
    ],
)
def test_a_refused_edit_says_why(whole, edit, reason):
    with pytest.raises(InputError, match=reason):
        edit(whole)


def test_posts_without_authors_make_words_and_stories(tmp_path):
    pasted = [post(f"x{n}", "", "zanzibar quokka stampede", 29) for n in range(100)]
    settings = Settings().updated(input={"assume": {"author": ""}})
    posts = [{name: one[name] for name in ("id", "created_at", "text")} for one in night() + pasted]
    run(posts, db := tmp_path / "night", tiny_model(), settings=settings)
    assert {row["topic_label"] for row in rows(db, SIZES)} >= STORIES.keys()
    spelt = {row["word"] for row in rows(db, WORDS)}
    assert "hospital" in spelt and "quokka" not in spelt


@pytest.mark.parametrize(
    "edit", [lambda db: hide("ferry capsized", db), lambda db: merge(*STORIES, db)]
)
def test_the_dashboard_files_posts_under_topics_as_the_views_do(db, edit):
    edit(db)
    posts = query("SELECT topic, area FROM internal.posts ORDER BY serial", db)
    filed = rows(
        db, "SELECT serial, again, topic FROM internal.under_topics('internal.posts', true)"
    )
    with reading(db) as reader:
        own, again = Merges(reader.ask).under(*(one.to_numpy() for one in posts.columns))
    assert (again >= 0).any()
    assert {tuple(row.values()) for row in filed} == {
        *((serial, False, topic) for serial, topic in enumerate(own)),
        *((serial, True, topic) for serial, topic in enumerate(again) if topic >= 0),
    }


def test_kafka_sends_a_hidden_storys_posts_as_the_view_has_them(db):
    hidden = hide("ferry capsized", db).topic
    posts = query(f"SELECT serial, topic, area FROM internal.posts WHERE topic = {hidden}", db)
    with reading(db) as reader:
        sent = shown_topics(posts, read_labels(reader.ask)).tolist()
    shown = dict(
        zip(*query("SELECT serial, topic FROM posts", db).to_pydict().values(), strict=True)
    )
    assert sent == [shown[serial] for serial in posts["serial"].to_pylist()]
    assert sent and hidden not in sent
