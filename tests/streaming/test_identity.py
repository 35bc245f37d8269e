import pyarrow as pa
import pytest
from hustings.models.compiled.siphash import siphash
from hustings.schemas.errors import SettingsError, StoreError
from hustings.schemas.settings import Settings
from hustings.streaming.scorer import Scorer

from tests.support import batch, post, rows, score, stream, tiny_model

SECRET = post("id-77", "Private_Person", "union workers zyxwvut hospital nurses")
ADDRESSED = post("at://did:plc:private/post/1", "did:plc:private", "liberty borders taxpayers")


def stored_bytes(db):
    return b"".join(path.read_bytes() for path in db.parent.iterdir()).lower()


def test_siphash_matches_its_authors_vectors():
    messages = pa.array([bytes(range(length)).decode() for length in (0, 1, 8, 15)])
    assert siphash(messages, bytes(range(16))).tolist() == [
        0x726FDB47DD0E0E31,
        0x74F839C593DC67FD,
        0x93F5F5799A932462,
        0xA129CA6149BE45E5,
    ]


def test_by_default_no_name_or_text_is_stored(tmp_path):
    db = tmp_path / "night.duckdb"
    score(db, [SECRET, ADDRESSED, b'{"author": "Private_Person", "text": "zyxwvut'])
    assert b"private" not in stored_bytes(db)
    assert b"zyxwvut" not in stored_bytes(db)
    assert [len(row["id"]) for row in rows(db, "FROM posts ORDER BY serial")] == [16, 16]
    assert b"id-77" not in stored_bytes(db)
    assert rows(db, "SELECT place, content FROM rejects") == [
        {"place": "record 2", "content": None}
    ]
    assert (tmp_path / "night.duckdb.key").stat().st_mode & 0o777 == 0o600


def test_pseudonyms_depend_on_the_key_alone(tmp_path, monkeypatch):
    def pseudonym(name):
        score(tmp_path / name, [SECRET])
        return rows(tmp_path / name, "FROM citizens")[0]["author"]

    first, second = pseudonym("a"), pseudonym("b")
    monkeypatch.setenv("HUSTINGS_KEY", (tmp_path / "a.key").read_text())
    assert pseudonym("c") == first != second


def test_keep_stores_names_and_rejected_records(tmp_path):
    db = tmp_path / "night.duckdb"
    again = post(2, "@private_person", "fairness")
    score(db, [SECRET, b"{oops"], [again], store={"identities": "keep"})
    assert rows(db, "SELECT author, posts FROM citizens") == [
        {"author": "Private_Person", "posts": 2}
    ]
    assert rows(db, "SELECT content FROM rejects") == [{"content": "{oops"}]


def test_none_stores_the_same_aggregates_and_nobody(tmp_path):
    posts = [*stream(400, minutes=130), SECRET]
    score(tmp_path / "usual", posts)
    (tmp_path / "none").mkdir()
    db = tmp_path / "none" / "night.duckdb"
    score(db, posts[:150], posts[100:], store={"identities": "none"})
    for table in ("posts", "citizens", "names", "links"):
        assert rows(db, f"FROM internal.{table}") == []
    assert b"id-77" not in stored_bytes(db)
    for view in ("minutes", "windows('1 hour')", "topic_windows('15 minutes')"):
        sql = f"SELECT start, posts, authors, round(ideology, 9), round(se, 9) FROM {view}"
        assert rows(db, sql) == rows(tmp_path / "usual", sql) != []
    # People cannot be told apart across hours any more, so no count is better than a wrong one.
    assert rows(db, "SELECT posts, authors FROM windows('4 hours')") == [
        {"posts": 401, "authors": None}
    ]


def test_none_shows_live_figures_to_the_dashboard(tmp_path):
    settings = Settings().updated(store={"identities": "none"})
    with Scorer(tmp_path / "night", tiny_model(), settings) as scorer:
        scorer.submit(batch(stream(200)))
        assert scorer.store.cursor().sql("SELECT authors FROM windows('1 day')").fetchall() == [
            (20,)
        ]


def test_a_database_refuses_another_key_or_mode(tmp_path):
    db, key = tmp_path / "night", tmp_path / "night.key"
    score(db, [SECRET])
    with pytest.raises(StoreError, match="--identities pseudonyms"):
        score(db, store={"identities": "keep"})
    key.write_text("another secret, long enough")
    with pytest.raises(StoreError, match="another pseudonym key"):
        score(db)
    key.unlink()
    with pytest.raises(SettingsError, match="Put the file back"):
        score(db)
    assert not key.exists()


def test_an_account_is_one_citizen_however_it_is_spelt(tmp_path):
    spellings = ["Émile", " @émile", "E\u0301MILE", "ΟΔΥΣΣΕΑΣ", "οδυσσεας", "Emile"]
    posts = [post(id, author, "union") for id, author in enumerate(spellings)]
    score(db := tmp_path / "night", posts, [post("ascii", "EMILE", "union")])
    assert sorted(row["posts"] for row in rows(db, "FROM citizens")) == [2, 2, 3]


def test_none_knows_a_repeat_and_a_deleted_account_after_a_restart(tmp_path):
    posts, db, none = stream(100), tmp_path / "night", {"identities": "none"}
    score(db, [*posts, {"notice": "delete_account", "author": "ada"}], store=none)
    score(db, [*posts, posts[-1] | {"revision": 1}, post("new", "ada", "union")], store=none)
    assert rows(db, "SELECT posts FROM windows('1 day')") == [{"posts": 100}]


@pytest.mark.parametrize("store", [{"identities": "none"}, {"retention_days": 1}])
def test_a_late_post_leaves_a_sealed_windows_figures_standing(tmp_path, store):
    later = [post(f"r{n}", "bob", "union", 3 * 1440) for n in range(200)]
    score(db := tmp_path / "night", stream(300) + later, store=store)
    sql = "SELECT posts, authors, ideology, right_share FROM {}('1 hour', until := '2024-06-02')"
    (before,) = rows(db, sql.format("windows"))
    score(db, [post("late", "ada", "hospital doctors nurses", 5)], store=store)
    assert rows(db, sql.format("windows")) == [
        pytest.approx(before | {"posts": 301, "authors": 21})
    ]
    assert all(row["authors"] for row in rows(db, sql.format("topic_windows")))
