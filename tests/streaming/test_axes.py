"""Further axes and party estimates in a run."""

import numpy as np
import pandas as pd
import pytest
from hustings.models.model import Model
from hustings.models.text import Analyzer
from hustings.schemas.errors import HustingsError
from hustings.schemas.settings import Settings
from hustings.services import backtest, fit, query, run
from hustings.services.control import reading
from hustings.streaming.store.editions import model_in_force

from tests.models.ideology import simulated
from tests.models.ideology.simulated import two_axes
from tests.support import post, rows, score, stream

SIZES = {"Red": 40, "Rose": 240, "Teal": 40, "Blue": 80}
PARTY, PLACES = simulated.followers_of(SIZES, "of", seed=8)
POSTS = simulated.posts_on_map(PLACES, each=4, seed=8)
LATER = [
    said | {"id": f"later{number}", "created_at": "2024-06-01T20:01Z"}
    for number, said in enumerate(simulated.posts_on_map(simulated.PLACES, each=6, seed=3))
]
KEPT = {"store": {"identities": "keep"}}


def citizens(db):
    return query("FROM citizens ORDER BY author", db).to_pandas().set_index("author")


def from_scratch(model: Model, posts):
    posts = pd.DataFrame(posts)
    authors, names = pd.factorize(posts.author, sort=True)
    return names, model.spectrum.place(Analyzer().analyze(posts.text.tolist()), authors, len(names))


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Politicians speak again, so there is a new edition."""
    run(POSTS + LATER, db := tmp_path_factory.mktemp("axes") / "db", two_axes(), identities="keep")
    return db


def test_sums_survive_restarts_and_deletions_exactly(tmp_path):
    gone = [{"notice": "delete", "id": said["id"]} for said in POSTS[:300:3]]
    score(tmp_path / "db", POSTS[400:], model=two_axes(), **KEPT)
    score(tmp_path / "db", POSTS[:400][::-1], gone, model=two_axes(), **KEPT)
    kept = [said for number, said in enumerate(POSTS) if number >= 300 or number % 3]
    names, expected = from_scratch(two_axes(), kept)
    found = citizens(tmp_path / "db").loc[names]
    assert found.identity.tolist() == expected.positions[:, 0].astype(np.float32).tolist()
    assert found.identity_se.tolist() == expected.se[:, 0].astype(np.float32).tolist()
    likeliest = np.array(two_axes().spectrum.party_names)[expected.probabilities.argmax(axis=1)]
    assert found.closest_party.tolist() == likeliest.tolist()


def test_an_edition_renews_the_axes_and_rescores_everybody(night):
    with reading(night) as reader:
        renewed = model_in_force(reader.ask)
    assert not np.array_equal(renewed.spectrum.weights, two_axes().spectrum.weights)
    names, expected = from_scratch(renewed, POSTS)
    found = citizens(night).loc[names]
    assert found.identity.to_numpy() == pytest.approx(expected.positions[:, 0], abs=1e-6)
    assert (found.closest_party == names.map(PARTY)).mean() > 0.85


def test_slices_leave_later_posts_out_of_a_standing(night, tmp_path, monkeypatch):
    monkeypatch.setattr("hustings.streaming.editions.FILE_SLICE", 501)
    run(POSTS + LATER, db := tmp_path / "db", two_axes(), identities="keep")
    sql = "SELECT id, axis_standing FROM internal.posts WHERE axis_standing NOTNULL ORDER BY id"
    assert rows(db, sql) == rows(night, sql) != []


def test_windows_take_any_axis(night):
    (found,) = rows(night, "FROM windows('1 day', axis := 'Identity')")
    assert found["ideology"] == pytest.approx(
        0.6, abs=0.12
    )  # four in five are at 1, the rest at -1
    assert found["right_share_low"] < 0.8 < found["right_share_high"]
    assert rows(night, "FROM windows('1 day')")[0]["ideology"] != found["ideology"]
    assert rows(night, "FROM axes") == [
        {"axis": "identity", "low": "federalist", "high": "sovereigntist"}
    ]
    with pytest.raises(HustingsError, match="no further axis"):
        query("FROM windows('1 day', axis := 'economy')", night)


def test_windows_give_each_partys_share(night):
    for row in (found := rows(night, "FROM party_windows('1 day')")):
        assert row["share"] == pytest.approx(SIZES[row["party"]] / 400, abs=0.05)
        assert row["share_low"] < SIZES[row["party"]] / 400 < row["share_high"]
    assert len(found) == 4 and sum(row["share"] for row in found) == pytest.approx(1)
    chances = query("FROM citizen_parties", night).to_pandas().set_index("party").groupby("author")
    assert chances.probability.idxmax().to_dict() == citizens(night).closest_party.to_dict()


def test_sealed_windows_keep_their_axes_and_parties(tmp_path):
    found = []
    for identities in ("keep", "none"):
        run(POSTS[:800], tmp_path / identities, two_axes(), identities=identities)
        for sql in (
            "SELECT ideology, right_share FROM windows('1 hour')",
            "SELECT ideology, right_share FROM windows('1 hour', axis := 'identity')",
            "SELECT share, share_low FROM party_windows('1 hour')",
        ):
            found.append(query(sql, tmp_path / identities).to_pandas().to_numpy())
    assert np.vstack(found[3:]) == pytest.approx(np.vstack(found[:3]))


def test_two_parties_are_the_two_sides(tmp_path):
    score(db := tmp_path / "db", stream(400))
    (window,), (left, right) = (
        rows(db, "FROM windows('1 day')"),
        rows(db, "FROM party_windows('1 day')"),
    )
    shares = window["left_share"], window["right_share"]
    assert (left["share"], right["share"]) == pytest.approx(shares, abs=1e-12)
    chances = query("FROM citizen_parties", db).to_pandas().set_index("party").groupby("author")
    assert chances.probability.idxmax().to_dict() == citizens(db).closest_party.dropna().to_dict()


def test_links_place_citizens_on_a_further_axis(tmp_path):
    follows, axes = simulated.follows_on_map(PLACES), {"identity": simulated.IDENTITY}
    model = fit(None, simulated.MEMBERS, simulated.ORDER, axes=axes, follows=follows, seeds="none")
    notices = [
        {"notice": "follow", "author": f["follower"], "target": f["followed"]} for f in follows
    ]
    score(tmp_path / "db", notices, model=model, **KEPT)
    found = citizens(tmp_path / "db")
    assert (
        found.identity_network.corr(found.index.to_series().map(lambda who: PLACES[who][1])) > 0.9
    )


def test_alerts_watch_the_axis_that_they_are_given(tmp_path):
    """After 70 minutes people come from the top of the map, and as much from left as right."""
    places = np.random.default_rng(0).normal(0, 0.5, (90 * 20, 2))
    places[70 * 20 :] += (-0.3, 1)
    said = simulated.posts_on_map({f"c{n}": place for n, place in enumerate(places)}, each=3)
    posts = [post(n, one["author"], one["text"], n / 60) for n, one in enumerate(said)]
    settings = Settings().updated(alerts={"axis": "identity"}, ideology={"frozen": True})
    run(posts, db := tmp_path / "db", two_axes(), settings=settings)
    (fired,) = rows(db, "FROM alerts WHERE rule = 'ideology_shift'")
    assert fired["title"] == "Shift to the sovereigntist side" and fired["value"] > 0.5
    assert fired["id"] in [alert.id for alert in backtest(db, settings=settings)]
    with pytest.raises(HustingsError, match="It has: identity"):
        backtest(db, settings=Settings().updated(alerts={"axis": "economy"}))
