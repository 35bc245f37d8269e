"""The report's figures, worked out again from the posts with pandas, SciPy and statsmodels."""

import base64
import html
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from hustings.models.text import Analyzer
from hustings.schemas.errors import ModelError, SettingsError
from hustings.schemas.settings import Settings
from hustings.services import fit, query, rename, report, run
from hustings.services.cli import main
from hustings.services.control import listening
from hustings.services.demo import Scenario, Shift, simulate
from hustings.streaming.scorer import Scorer
from scipy import stats
from scipy.spatial import distance

from tests.support import batch, post, rows, score, stream, tiny_model

SCENARIO = Scenario(minutes=60, posts_per_minute=250, citizens=1500, story_at=20, shift=Shift(40))


@pytest.fixture(scope="module")
def election():
    return simulate(SCENARIO)


@pytest.fixture(scope="module")
def night(election, tmp_path_factory):
    db = tmp_path_factory.mktemp("night") / "db"
    model = fit(election.speeches, election.politicians, election.order, seeds=election.seeds)
    run(election.posts, db, model)
    return db, model


@pytest.fixture(scope="module")
def tables(night):
    return {name: table.to_pandas() for name, table in report(*night).tables.items()}


@pytest.fixture(scope="module")
def posts(night, election):
    """With the weights that give each audience its politicians' mix of parties."""
    posts = query("FROM posts ORDER BY serial", night[0]).to_pandas()
    posts["text"] = election.posts["text"].to_pylist()
    names = {"politician": "Politicians", "audience": "Audience", "public": "Public"}
    posts["corpus"] = posts.role.map(names) + " on " + posts.platform
    sizes = posts.dropna(subset="topic").groupby(["role", "platform", "party"]).size()
    ratios = (sizes["politician"] / sizes["audience"]).rename("weight")
    posts = posts.join(ratios, on=["platform", "party"])
    hourly = posts.groupby(["author", posts.created_at.dt.floor("h")]).cumcount()
    counted = (hourly < 10) | (posts.role == "politician")  # towards salience
    return posts.assign(weight=posts.weight.where(posts.role == "audience", 1), counted=counted)


def under_topics(posts):
    """The posts, and again under their area if they have a story."""
    again = posts.dropna(subset="area").query("area != topic_label")
    return pd.concat([posts, again.assign(topic_label=again.area)])


def page(tmp_path, *arguments, **options):
    """The report's text, after checking that it is sound."""
    found = report(*arguments, out=tmp_path / "page.html", tables=tmp_path / "tables", **options)
    for table in found.tables.values():
        for row in table.to_pylist():
            assert all(np.isfinite(cell) for cell in row.values() if isinstance(cell, float))
    text = re.sub(r'"data:[^"]*"', "", (tmp_path / "page.html").read_text())
    assert not re.search(r"\b(nan|inf|None)\b|<script|https?://", text)
    return html.unescape(" ".join(text.split()))


def test_volume_counts_every_post_once(tables, posts):
    expected = posts.groupby([posts.created_at.dt.floor("min"), "corpus"]).size()
    assert tables["volume"].set_index(["start", "corpus"]).posts.to_dict() == expected.to_dict()
    sizes = tables["corpora"].set_index("corpus").posts.drop("Survey")
    assert sizes.to_dict() == posts.corpus.value_counts().to_dict()


def test_salience_is_the_weighted_share_of_posts(tables, posts, election):
    found = tables["salience"].set_index(["corpus", "topic_label"]).salience
    for corpus, own in posts[posts.counted].dropna(subset="topic").groupby("corpus"):
        expected = under_topics(own).groupby("topic_label").weight.sum() / own.weight.sum()
        assert found[corpus][expected.index].to_list() == pytest.approx(expected.to_list())
    answers = election.seeds.to_pandas().topic.value_counts(normalize=True)
    assert found["Survey"].to_dict() == pytest.approx(answers.to_dict())


def test_a_period_without_balancing_is_plain_counting(night, posts):
    since, until = SCENARIO.time(7), SCENARIO.time(33)
    found = report(*night, since=since, until=until, balance=False).tables["salience"].to_pandas()
    own = posts.query("corpus == 'Audience on agora' and @since <= created_at < @until and counted")
    found = found.query("corpus == 'Audience on agora' and salience > 0")
    expected = under_topics(own).topic_label.value_counts() / own.topic.count()
    assert found.set_index("topic_label").salience.to_dict() == pytest.approx(expected.to_dict())


def test_correlations_are_scipys(tables):
    shares = tables["salience"].query("compared").pivot(index=["known", "topic"], columns="corpus")
    assert tables["correlations"].scope.value_counts().to_dict() == {"known": 21, "all": 15}
    for row in tables["correlations"].itertuples():
        own = shares.salience.loc[True] if row.scope == "known" else shares.salience
        expected = stats.spearmanr(own[row.first].round(12), own[row.second].round(12))
        assert (row.topics, row.rho, row.p) == pytest.approx((len(own), *expected), abs=1e-9)


def test_cosines_are_those_of_the_texts(tables, posts, election, night):
    def stems(own):
        tokens = Analyzer().analyze(own.text.to_list())
        uses = Counter()
        weights = np.repeat(own.weight.to_numpy(), tokens.lengths)
        for key, weight in zip(tokens.keys[tokens.stems], weights, strict=True):
            uses[key] += weight * (key not in night[1].topics.names)
        return uses

    answers = election.seeds.to_pandas().assign(corpus="Survey", weight=1)
    health = pd.concat([answers.query("topic == 'Health'"), posts.query("area == 'Health'")])
    uses = pd.DataFrame({name: stems(own) for name, own in health.groupby("corpus")}).fillna(0)
    cells = tables["similarity"].query("topic_label == 'Health'")
    assert len(cells) == 21
    for row in cells.itertuples():
        expected = 1 - distance.cosine(uses[row.first], uses[row.second])
        assert row.cosine == pytest.approx(expected, abs=1e-4)


def test_a_few_posts_give_no_cosine(tmp_path):
    few = [post(n, "left_1", "teachers pupils classroom homework") for n in range(9)]
    enough = [post(f"h{n}", "left_1", "hospital doctors nurses patients") for n in range(10)]
    score(tmp_path / "db", [*stream(300), *few, *enough])
    assert report(tmp_path / "db").tables["similarity"]["topic_label"].to_pylist() == ["Health"]


def test_the_regression_is_statsmodels(tables):
    about = tables["corpora"].set_index("corpus")
    cells = tables["similarity"].merge(tables["salience"][["topic", "known"]].drop_duplicates())
    first, second = (about.loc[cells[side]].reset_index() for side in ("first", "second"))
    predictors = pd.DataFrame(
        {
            "survey": first.role == "survey",
            "words": np.log(cells.words),
            "platform": first.platform == second.platform,
            "role": first.role == second.role,
            "new": ~cells.known,
            "own": (cells[["first", "second"]] == "Politicians on agora").any(axis=1),
        }
    ).astype(float)
    model = smf.ols("cosine ~ " + " + ".join(predictors), predictors.join(cells.cosine))
    expected = model.fit(cov_type="HC1", use_t=True)
    found = tables["regression"].query("model == 2")
    assert found[["estimate", "se", "p"]].to_numpy() == pytest.approx(
        np.c_[expected.params, expected.bse, expected.pvalues]
    )


def test_leanings_count_each_citizen_once(tables, posts, night):
    counted = query("SELECT author FROM citizens WHERE counted", night[0])[0].to_pylist()
    people = set(counted) & set(posts.query("area == 'Crime' and not copied").author)
    (window,) = rows(night[0], "FROM topic_windows('1 day') WHERE topic_label = 'Crime'")
    (found,) = tables["leanings"].query("topic_label == 'Crime'").itertuples()
    expected = len(people), window["ideology"], window["left_share"]
    assert (found.people, found.ideology, found.left_share) == pytest.approx(expected)


def test_topics_are_set_against_all_citizens_and_not_against_zero(tmp_path):
    right = "liberty enterprise tradition borders taxpayers patriots "
    subjects = "hospital doctors nurses", "teachers pupils classroom"
    posts = [  # each with words of its own, or they would be copies
        post(f"{n}{words}", f"c{n}", f"{right}{words} " + " ".join(f"w{n}x{k}" for k in range(12)))
        for n in range(40)
        for words in subjects
    ]
    score(tmp_path / "db", [*posts, *(p | {"id": p["id"] + "again"} for p in posts)])
    everyone, *topics = report(tmp_path / "db").tables["leanings"].to_pylist()
    assert (everyone["topic_label"], everyone["people"]) == ("All citizens", 40)
    assert len(topics) == 2 and all(row["ideology"] > 2 * row["se"] for row in topics)
    text = page(tmp_path, tmp_path / "db")
    assert "No clear difference" in text and "Further right" not in text


def test_each_topics_verdict_is_the_true_one(tmp_path, night, posts, election):
    truth = posts.assign(true=election.post_truth["ideology"]).query("role != 'politician'")
    by_topic = truth.drop_duplicates(["author", "topic"]).groupby("topic_label").true.mean()
    further = by_topic - truth.drop_duplicates("author").true.mean()
    verdicts = re.findall(r"<title>([^<:]+): \S+ Further (\w+)", page(tmp_path, *night))
    assert len(verdicts) >= 4
    assert all((further[topic] > 0) == (side == "right") for topic, side in verdicts)


def test_the_make_up_shows_the_shift_and_hides_small_groups(tables):
    health = tables["make_up"].query("topic_label == 'Health'")
    before, after = health.groupby(health.start >= SCENARIO.time(40)).left_share.mean()
    assert before - after > 0.1
    assert tables["make_up"].people.min() == 10


def test_words_belong_to_their_topic_and_side(tables):
    assert "hospital" in " ".join(tables["topic_words"].query("topic_label == 'Health'").word)
    words = tables["side_words"].query("topic_label == 'Immigration'").groupby("side").word.agg(set)
    assert words["left"] & {"welcome", "cruel", "reunite", "enrich"}
    assert words["right"] & {"illegal", "secure", "uncontrolled", "loopholes"}


def test_the_page_carries_the_tables_that_the_command_writes(night, tmp_path):
    night[1].save(tmp_path / "model")
    arguments = ["--db", night[0], "--model", tmp_path / "model", "--tables", tmp_path / "tables"]
    result = CliRunner().invoke(
        main, ["report", *map(str, arguments), "--out", f"{tmp_path}/r.html"]
    )
    assert result.exit_code == 0
    text = (tmp_path / "r.html").read_text()
    links = re.findall(r'download="(.*?)" href="data:text/csv;base64,(.*?)"', text)
    written = {path.name: path.read_bytes() for path in (tmp_path / "tables").iterdir()}
    written = {name: data for name, data in written.items() if data.count(b"\n") > 1}
    assert {name: base64.b64decode(data) for name, data in links} == written
    assert 'class="warning"' not in page(tmp_path, *night)


def test_a_live_database_gives_the_same_report(tmp_path, election, night):
    request = {"db": tmp_path / "db", "model": night[1], "since": "2025-03-15T20:02"}
    with Scorer(tmp_path / "db", night[1], Settings()) as scorer, listening(scorer):
        scorer.submit(batch(election.posts[:3000].to_pylist()))
        live = report(**request)
    stopped = report(**request)
    assert (live.notes, live.tables.keys()) == (stopped.notes, stopped.tables.keys())
    for name, table in stopped.tables.items():
        for column, values in table.to_pydict().items():  # threads add up in any order
            close = [pytest.approx(v, rel=1e-9) if isinstance(v, float) else v for v in values]
            assert live.tables[name][column].to_pylist() == close, (name, column)
    assert len(live.tables["leanings"]) and len(live.tables["side_words"])


def test_people_who_are_only_in_memory_are_said_to_be_missing(tmp_path):
    nobody = Settings().updated(store={"identities": "none"})
    with Scorer(tmp_path / "db", tiny_model(), nobody) as scorer, listening(scorer):
        scorer.submit(batch(stream(300)))
        assert "at most part of this period" in page(tmp_path, tmp_path / "db")
    assert "at most part of this period" not in page(tmp_path, tmp_path / "db")


def test_users_text_stays_text(tmp_path):
    markup = "<script>alert(1)</script>"
    score(
        tmp_path / "db", [row | {"platform": markup * (n % 2)} for n, row in enumerate(stream(300))]
    )
    rename(0, "=" + markup, db=tmp_path / "db")
    assert "=" + markup in page(tmp_path, tmp_path / "db", tiny_model(), title=markup)
    assert "\"'=<script>" in (tmp_path / "tables" / "salience.csv").read_text()


def test_a_stray_date_does_not_squash_the_plots(tmp_path):
    stray = post("old", "ann", "hospital nurses doctors") | {"created_at": "1971-01-01T00:00:00Z"}
    score(tmp_path / "db", [stray, *stream(1500)])
    text = page(tmp_path, tmp_path / "db")
    assert "windows of 1 minute" in text and "left off the plots" in text and "1,501" in text


@pytest.mark.parametrize("identities", ["none", "keep"])
def test_other_ways_of_storing_people(tmp_path, election, night, identities):
    run(election.posts[:3000], tmp_path / "db", night[1], identities=identities)
    text = page(tmp_path, tmp_path / "db", night[1])
    assert "Mean score" in text and "Make-up" in text and "sim_" not in text


@pytest.mark.parametrize(
    ("records", "options", "missing"),
    [
        ([], {}, "has no posts yet"),
        (stream(50), {"since": "2025-01-01"}, "2024-06-01 20:00"),
        (stream(1), {}, "needs two corpora"),
        ([post(1, "ann", "hi")], {}, "too few posts with a topic"),
        (stream(200), {}, "Without --model there is no survey"),
        (stream(200), {"model": tiny_model}, "regression needs 20 cosines"),
        ([post(n, "left_1", "hospital nurses union") for n in range(30)], {}, "No topic has 10"),
    ],
)
def test_a_thin_database_says_what_is_missing(tmp_path, records, options, missing):
    score(tmp_path / "db", records)
    options = {name: value() if callable(value) else value for name, value in options.items()}
    assert missing in page(tmp_path, tmp_path / "db", **options)


def test_corpora_streamed_in_turn_are_compared_on_known_topics(tmp_path, election, night):
    run(election.posts.sort_by("platform").to_pylist(), tmp_path / "db", night[1])
    text = page(tmp_path, tmp_path / "db", night[1])
    assert "one after another" in text and "<h3>Discovered topics" not in text
    tables = report(tmp_path / "db", night[1]).tables
    assert set(tables["correlations"]["scope"].to_pylist()) == {"known"}
    shares = tables["salience"].to_pandas()
    assert shares.salience.notna().equals(shares.known) and not shares.known.all()


def test_the_period_is_the_one_that_the_corpora_share(tmp_path, election, night):
    table = election.posts.to_pandas()
    listed = table.author.isin(election.politicians["author"].to_pylist())
    run(table[listed | (table.created_at >= SCENARIO.time(45))], tmp_path / "db", night[1])
    shared = report(tmp_path / "db")
    assert shared.timeline.since == SCENARIO.time(45) and "corpora share" in shared.notes[0]
    assert report(tmp_path / "db", since=SCENARIO.time(0)).timeline.since == SCENARIO.time(0)
    text = page(tmp_path, tmp_path / "db")
    assert f"model = {night[1].fingerprint}" in text and "since = 2025-03-15T20:45Z" in text


def test_politicians_alone_are_compared_by_party(tmp_path, election, night):
    run(election.speeches, tmp_path / "db", night[1])
    tables = report(tmp_path / "db").tables
    assert set(tables["corpora"]["party"].to_pylist()) == set(night[1].roster.order)
    assert len(tables["correlations"]) >= 6 and len(tables["similarity"])
    assert not len(report(tmp_path / "db", parties=False).tables["correlations"])
    assert "Lantern politicians" in page(tmp_path, *night, parties=True)


def test_a_run_without_a_model(tmp_path, election):
    run(election.posts[:3000], tmp_path / "db")
    text = page(tmp_path, tmp_path / "db")
    assert "The run had no model" in text and "Discovered topics" in text


@pytest.mark.parametrize(("seeds", "missing"), [("none", "no seeds"), (None, "starter seeds")])
def test_only_real_seeds_are_a_survey(tmp_path, election, seeds, missing):
    model = fit(election.speeches, election.politicians, election.order, seeds=seeds)
    run(election.posts[:3000], tmp_path / "db", model)
    text = page(tmp_path, tmp_path / "db", model)
    assert missing in text and ">Survey<" not in text


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"since": "last night"}, SettingsError, "--since: cannot read"),
        ({"until": "9999-12-31T23:59"}, SettingsError, "--until: cannot read"),
        ({"since": "2025-03-16", "until": "2025-03-15"}, SettingsError, "must come before"),
        ({"out": "night.duckdb"}, SettingsError, r"\.html"),
        ({"out": "absent/report.html"}, SettingsError, "Cannot write"),
        ({"model": "another"}, ModelError, "not made with this model"),
    ],
)
def test_a_bad_request_writes_nothing(night, tmp_path, monkeypatch, options, error, message):
    monkeypatch.chdir(tmp_path)
    options = options | {"model": tiny_model() if "model" in options else None}
    with pytest.raises(error, match=message):
        report(night[0], **{"out": "report.html"} | options)
    assert not [*tmp_path.iterdir()]


def test_uncountable_people_are_reported_per_post(tmp_path):
    score(tmp_path / "db", stream(3000, authors=50, minutes=180), store={"retention_days": 0.05})
    text = page(tmp_path, tmp_path / "db")
    assert "Mean score per post" in text and "not per person" in text
    assert "5 minutes" in text and "The shares of people" in text
    between_seals = page(tmp_path, tmp_path / "db", since="2024-06-01T20:01")
    assert "can no longer be told apart" in between_seals
    score(tmp_path / "none", stream(3000, authors=50, minutes=180), store={"identities": "none"})
    between_seals = page(tmp_path, tmp_path / "none", since="2024-06-01T20:01")
    assert "The shares of posts by people" in between_seals
