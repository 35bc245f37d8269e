import functools
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.models.ideology.order import agreement
from hustings.models.ideology.validation import choose_blend
from hustings.models.model import Model
from hustings.schemas.errors import InputError
from hustings.schemas.settings import Settings
from hustings.services import query, run
from hustings.services.cli import main
from hustings.services.fitting import fit
from hustings.services.reporting.svg import LEFT, RIGHT
from hustings.services.validating import validate
from sklearn.metrics import roc_auc_score

from tests.models.ideology import simulated
from tests.reference import reference

TABLE, TRUTH = simulated.parliament()
PUBLIC = simulated.public(200)
POSTS = simulated.posts_by(PUBLIC, each=3)
FOLLOWS = simulated.follows(PUBLIC, TRUTH)
POSITIONS = [{"author": author, "reference": x} for author, x in PUBLIC.items()]


@functools.cache
def model():
    return fit(simulated.posts_by(TRUTH), TABLE, "Left,Right", follows=FOLLOWS, seeds="none")


def rows(result):
    return {row.method: row for row in result.rows}


def scores():
    texts = pd.DataFrame(POSTS).groupby("author").text.agg(list)
    return [model().explain(*texts[author]).ideology for author in PUBLIC]


def test_table_one_compares_every_method():
    table = rows(validate(model(), POSITIONS, POSTS, follows=FOLLOWS, sample=150))
    expected = np.corrcoef(scores(), list(PUBLIC.values()))[0, 1]
    assert table["dynamic lexicon"][2:] == (200, pytest.approx(expected), None, None)
    assert table["Wordfish-all"].people == table["Wordfish-political"].people == 150
    assert table["dynamic lexicon, baselines' sample"].people == 150
    assert all(row.r > 0.7 for row in table.values())
    assert table["blend"].r > table["network"].r


def test_labels_give_an_auc_and_groups_get_their_own_rows():
    labels = [
        {"author": author, "party": "right" if x > 0 else "LEFT", "group": "keen" * (abs(x) > 1)}
        for author, x in PUBLIC.items()
    ]
    everyone, keen = validate(model(), labels, POSTS, sample=0).rows
    right = [x > 0 for x in PUBLIC.values()]
    assert everyone.auc == pytest.approx(roc_auc_score(right, scores()))
    assert keen.group == "keen" and keen.own_side > everyone.own_side > 0.8


def test_a_further_axis_is_checked_like_the_first():
    party, places = simulated.followers_of(dict.fromkeys(simulated.CORNERS, 25), "of")
    table = [{"author": who, "party": party[who], "y": y} for who, (_, y) in places.items()]
    arguments = simulated.two_axes(), table, simulated.posts_on_map(places, each=5)
    (by_position,) = validate(*arguments, column="y", axis="Identity").rows
    (by_party,) = validate(*arguments, axis="identity").rows
    assert by_position.r > 0.85 and by_party.auc > 0.97 and by_party.own_side > 0.9
    with pytest.raises(InputError, match="It has: identity"):
        validate(*arguments, axis="economy")


def test_ties_count_as_half_as_in_scikit_learn():
    chance = np.random.default_rng(0)
    values, sides = chance.integers(4, size=50) * 1.0, chance.integers(2, size=50) * 1.0
    assert agreement(values, sides) == pytest.approx(roc_auc_score(sides, values))


def test_politicians_are_judged_by_their_left_out_positions():
    truth = [{"author": author, "votes": x} for author, x in TRUTH.items()]
    found = rows(validate(model(), truth, column="votes"))["dynamic lexicon"].r
    assert found == pytest.approx(np.corrcoef(model().roster.left_out, list(TRUTH.values()))[0, 1])


def test_the_citizens_filters_apply():
    strict = Settings().updated(ideology={"min_terms": 45, "min_links": 10})
    result = validate(model(), POSITIONS, POSTS, follows=FOLLOWS, sample=0, settings=strict)
    linked = (pd.DataFrame(FOLLOWS).follower.value_counts() >= 10).sum()
    assert 0 < rows(result)["dynamic lexicon"].people < 200
    assert rows(result)["network"].people == linked


def test_a_reference_may_have_decimal_commas_and_gaps():
    typed = [row | {"reference": str(row["reference"]).replace(".", ",")} for row in POSITIONS]
    typed.append({"author": "unknown", "reference": "n/a"})
    found, expected = (validate(model(), table, POSTS, sample=0) for table in (typed, POSITIONS))
    assert found.rows == expected.rows


def test_a_reference_is_named_and_every_row_is_accounted_for(tmp_path):
    table = pd.DataFrame({"author": [*PUBLIC], "x": [*PUBLIC.values()]})
    table["party"] = np.where(table.x > 0, "Right-wing", "Left")
    table.loc[:4, "party"] = ["n/a", "Green", "Green", "?", None]
    table["group"] = ["NORTH", *["North"] * 199]
    table.to_csv(path := tmp_path / "survey.csv")
    with pytest.raises(InputError, match="--label 'Right-wing=Right'"):
        validate(model(), path, POSTS)
    result = validate(model(), path, POSTS, labels={"right-wing": "right"}, sample=0)
    assert [row[::2][:2] for row in result.rows] == [("all", 195), ("North", 195)]
    assert "were left out: 3 with no value, 2 with 'Green'" in result.notes[0]
    assert "the column 'party' of survey.csv" in result.notes[1]


def test_reposts_are_links_as_in_a_run(tmp_path):
    reposts = [
        simulated.post(n, link["follower"], "so true") | {"repost_of": link["followed"]}
        for n, link in enumerate(FOLLOWS[::3])
    ]
    run(reposts, tmp_path / "db", model(), identities="keep")
    linked = query("FROM citizens WHERE links >= 3", tmp_path / "db").to_pandas()
    found = rows(validate(model(), POSITIONS, reposts, sample=0))["network"]
    expected = len(linked), linked.network.corr(linked.author.map(PUBLIC))
    assert (found.people, found.r) == pytest.approx(expected)


def test_the_blend_is_chosen_on_citizens_where_there_are_enough():
    politicians = [{"author": author, "reference": x} for author, x in TRUTH.items()]
    citizens, mixed = (
        validate(model(), table, POSTS, follows=FOLLOWS, sample=0)
        for table in (POSITIONS, POSITIONS + politicians)
    )
    assert mixed.blend.network_share == citizens.blend.network_share
    assert "citizens chooses" in mixed.notes[-1]
    assert "30 of them are politicians" in validate(model(), politicians).notes[-1]


def test_a_saved_models_parties_keep_their_order_on_the_page(tmp_path):
    table, truth = simulated.parliament(Red=(-1, 8), Mid=(0.3, 8), Blue=(1, 8))
    posts, follows = simulated.posts_by(truth), simulated.follows(PUBLIC, truth)
    fit(posts, table, "Red,Mid,Blue", follows=follows, seeds="none", out=tmp_path / "model")
    validate(tmp_path / "model", table).write_report(tmp_path / "page.html")
    legend = re.findall(r'background:(#\w+)"></i>(\w+)', (tmp_path / "page.html").read_text())
    assert [party for _, party in legend[:3]] == ["Red", "Mid", "Blue"]
    assert (legend[0][0], legend[2][0]) == (LEFT, RIGHT)


def test_cross_validation_finds_the_best_blend():
    truth, *noise = np.random.default_rng(0).normal(size=(3, 4000))
    choice = choose_blend(truth + noise[0], truth + noise[1] / 2, truth)
    assert choice.network_share == pytest.approx(0.8, abs=0.03)  # by inverse variance


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ([{"author": "citizen0", "score": 1}], "--column"),
        ([{"author": "citizen0", "reference": "half"}], "'citizen0' 'half'"),
        ([{"author": "citizen0", "party": "Tory"}], "Left, Right"),
        ([{"author": None, "reference": 1}], "needs an author"),
        ([{"author": "nobody", "reference": 1}], "can be placed"),
        ([{"author": "citizen0", "reference": x} for x in (1, 2)], "two values"),
    ],
)
def test_a_reference_that_cannot_be_used_is_refused(table, reason):
    with pytest.raises(InputError, match=reason):
        validate(model(), table, POSTS)


def test_the_command_writes_the_table_the_figures_and_the_blend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model().save("a.model")
    for name, table in {"posts": POSTS, "follows": FOLLOWS, "truth": POSITIONS}.items():
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
    line = (
        "validate posts.csv --model a.model --reference truth.csv --follows follows.csv "
        "--sample 50 --out table.csv --report page.html --save-blend b.model"
    )
    output = CliRunner().invoke(main, line.split(), catch_exceptions=False).output
    blended = Model.load("b.model")
    assert f"λ = {blended.network_share:.2f}" in output
    assert blended.terms_table() == model().terms_table()
    assert "Wordfish-all" in set(pd.read_csv("table.csv").method)
    assert (tmp_path / "page.html").read_text("utf-8").count('"on-desk"') == 2


@pytest.mark.parametrize(
    "more", ["--save-blend night.duckdb", "--report night.duckdb", "--save-blend b --out t.txt"]
)
def test_a_refused_command_changes_no_file(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    model().save("a.model")
    (tmp_path / "night.duckdb").write_bytes(b"a night's results")
    for name, table in {"posts": POSTS, "follows": FOLLOWS, "truth": POSITIONS}.items():
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    line = "validate posts.csv --model a.model --reference truth.csv --follows follows.csv"
    result = CliRunner().invoke(main, f"{line} --sample 0 {more}".split(), catch_exceptions=False)
    assert result.exit_code == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_real_citizens_and_left_out_politicians_are_placed_well():
    data = reference("data/us2020")
    real = fit([data / "congress.jsonl.gz"], data / "politicians.csv", "D,R", seeds="none")
    labels = pd.read_csv(data / "citizen_labels.csv")
    labels["group"] = np.where(labels.n_posts >= 5, "vocal", "")
    everyone, vocal = validate(real, labels, [data / "public.jsonl.gz"], sample=0).rows
    assert everyone.auc >= 0.82 and vocal.auc >= 0.95 and vocal.own_side >= 0.88
    assert validate(real, data / "congress_reference.csv", column="nominate").rows[0].r >= 0.93
