import json
import shutil

import pytest
from hustings.services import query

from tests.support import SIDES, stream

RECORDS = stream(3)
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (json.dumps(RECORDS, indent=2), 3),
        (json.dumps(RECORDS[0], indent=2), 1),
        (LINES, 3),
        ("\ufeff" + LINES.replace("\n", "\r\n\r\n"), 3),
        ("[]", 0),
        (json.dumps([*RECORDS[:2], RECORDS[2] | {"text": "half an emoji \ud83d"}]), 3),
    ],
)
def test_posts_are_taken_in_any_usual_shape_and_only_once(site, body, kept):
    site = site()
    assert site.post("/api/posts", content=body).json()["kept"] == kept
    again = site.post("/api/posts", content=body).json()
    assert sum(row["count"] for row in again["outcomes"] if row["outcome"] == "duplicate") == kept


def test_acknowledged_posts_are_already_in_the_files(site, tmp_path):
    site().post("/api/posts", json=RECORDS).raise_for_status()
    crashed = tmp_path / "crashed"
    crashed.mkdir()
    for name in ("night.duckdb", "night.duckdb.wal"):
        shutil.copy(tmp_path / name, crashed)
    assert len(query("FROM posts", crashed / "night.duckdb")) == 3


def test_a_bad_record_is_named_and_the_rest_are_kept(site):
    reply = site().post("/api/posts", json=[RECORDS[0], {"id": 1}, 7]).json()
    assert reply["kept"] == 1
    assert {reject["place"] for reject in reply["rejects"]} == {"HTTP record 2", "HTTP record 3"}


@pytest.mark.parametrize("body", [b"", b"hello", b'[{"id": 1}', b"\xff\xfe", b"[" * 100_000, b"{}"])
def test_an_unreadable_body_is_refused_and_the_run_goes_on(site, body):
    site = site()
    reply = site.post("/api/posts", content=body)
    assert reply.status_code == 422 and "\n" not in reply.json()["detail"]
    assert site.post("/api/posts", json=RECORDS).json()["kept"] == 3


def test_no_reply_advises_a_flag(site):
    site, vague = site(), RECORDS[0] | {"created_at": "03/04/2024 10:00"}
    for body in ([vague], [vague, RECORDS[1]], [{"words": "none"}]):
        reply = site.post("/api/posts", json=body).text
        assert "server's settings" in reply and "--" not in reply


def test_a_text_is_scored_as_the_model_scores_it(site):
    site = site()
    score = site.post("/api/score", json={"text": SIDES["Right"]}).json()
    assert score["ideology"] == site.scorer.model.explain(SIDES["Right"]).ideology > 0
    assert sum(term["moved"] for term in score["terms"]) == pytest.approx(score["ideology"])
    assert site.post("/api/score", json={"text": ""}).json()["ideology"] is None
    assert site.post("/api/score", content=b'{"text": "\\ud83d"}').status_code == 200


def test_a_text_may_be_sent_as_curl_sends_it(site):
    site, form = site(), {"content-type": "application/x-www-form-urlencoded"}
    assert site.post("/api/score", content='{"text": "liberty"}', headers=form).json()["terms"]
    assert 'Send {"text"' in site.post("/api/score", content="liberty").json()["detail"]


def test_scoring_needs_a_model(site):
    reply = site(model=None).post("/api/score", json={"text": "liberty"})
    assert reply.status_code == 409 and "without a model" in reply.json()["detail"]
