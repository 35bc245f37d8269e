import functools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import SettingsError
from hustings.services import author_scores, fit
from hustings.services.cli import main

from tests.models.ideology import simulated

TABLE, TRUTH = simulated.parliament()
SPEECHES = simulated.posts_by(TRUTH)


@functools.cache
def model():
    return fit(SPEECHES, TABLE, "Left,Right", seeds="none")


def in_month(month, positions, each):
    dated = {"created_at": f"2024-{month:02}-15T12:00Z"}
    posts = simulated.posts_by(positions, each, seed=month)
    return [post | dated | {"id": f"{month}-{post['id']}"} for post in posts]


def test_politicians_are_scored_by_weights_that_have_not_read_them(monkeypatch):
    monkeypatch.setattr("hustings.services.trends.BATCH_POSTS", len(SPEECHES) // 3)
    found = author_scores(SPEECHES, model()).to_pandas().set_index("author").loc[[*TRUTH]]
    roster = model().roster
    assert found.ideology.to_numpy() == pytest.approx(roster.left_out, abs=0.06)
    assert abs(found.ideology).mean() < abs(roster.ideology).mean() - 0.05
    assert found.change_p.isna().all() and found.party.tolist() == roster.party


def test_a_move_is_found_and_a_change_in_the_number_of_posts_is_not_one():
    steady = simulated.public(400)
    posts = in_month(1, steady | {"convert": -1}, 6) + in_month(3, steady | {"convert": 1}, 30)
    found = author_scores(posts, model()).to_pandas().dropna(subset="change_p").set_index("author")
    assert set(found.start) == {pd.Timestamp("2024-03-01", tz="UTC")}
    assert (
        found.index[found.change_q < 0.01].tolist() == ["convert"] and found.change_t["convert"] > 0
    )
    assert 0.025 < (found.change_p < 0.05).mean() < 0.08
    assert np.allclose(found.varies_p, found.change_p)  # with two periods, F is t squared


def test_the_command_writes_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model().save("a.model")
    pd.DataFrame(in_month(1, {"ann": 1}, 2) + in_month(2, {"@Ann": 1}, 2)).to_csv("posts.csv")
    line = "scores posts.csv --model a.model --width quarter --out scores.csv"
    CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert pd.read_csv("scores.csv").posts.tolist() == [4]
    with pytest.raises(SettingsError, match="--width"):
        author_scores("posts.csv", model(), "0 days")


def test_only_its_owner_can_read_the_file(tmp_path):
    author_scores(SPEECHES, model(), out=(out := tmp_path / "scores.csv"))
    assert out.stat().st_mode & 0o077 == 0
