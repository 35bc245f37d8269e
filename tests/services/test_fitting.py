import json
import os
import random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.models.model import Model
from hustings.models.text import Analyzer
from hustings.schemas.errors import FitError, HustingsError, InputError, SettingsError
from hustings.schemas.settings import Settings
from hustings.services.cli import main
from hustings.services.fitting import fit
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.ideology import simulated
from tests.reference import reference

TABLE, TRUTH = simulated.parliament()
POSTS = simulated.posts_by(TRUTH)


def fitted(posts=POSTS, table=TABLE, order="Left,Right", accounts=None, **ideology):
    chosen = Settings().updated(ideology=ideology)
    return fit(posts, table, order, seeds="none", accounts=accounts, settings=chosen)


@pytest.mark.parametrize(("method", "r"), [("guided", 0.97), ("paper", 0.93)])
def test_politicians_are_placed_on_their_own_scale(method, r):
    roster = fitted(method=method).roster
    assert (roster.ideology.mean(), roster.ideology.std()) == pytest.approx((0, 1), abs=1e-3)
    assert np.corrcoef(roster.ideology, list(TRUTH.values()))[0, 1] > r
    assert ((roster.se > 0) & (roster.se < 0.3)).all()
    backward = fitted(order="Right,Left", method=method).roster
    assert backward.ideology == pytest.approx(-roster.ideology, abs=1e-3)


def test_left_out_positions_know_nothing_of_the_politicians_party():
    parties = [row["party"] for row in TABLE]
    random.Random(0).shuffle(parties)
    shuffled = [row | {"party": party} for row, party in zip(TABLE, parties, strict=True)]
    alike = simulated.posts_by(dict.fromkeys(TRUTH, 0.0))
    roster = fitted(alike, shuffled, min_agreement=0).roster
    assert np.corrcoef(roster.ideology, roster.party_position)[0, 1] > 0.9
    with pytest.raises(FitError, match="do not separate the parties"):
        fitted(alike, shuffled)


def test_zero_divides_the_sides_when_one_party_is_much_larger():
    table, truth = simulated.parliament(Left=(-1, 12), Right=(1, 28))
    model = fitted(simulated.posts_by(truth), table)
    texts = simulated.texts(np.random.default_rng(0), 0.25, 300)
    assert np.mean(list(truth.values())) > 0.35
    assert model.explain(*texts).ideology > 0
    assert model.roster.ideology.mean() == pytest.approx(0, abs=1e-9)


def test_other_parties_are_scored_but_do_not_guide():
    others = {"maverick": 1.2, "loner": -1.2}
    table = [*TABLE, {"author": "maverick", "party": "Pirate"}, {"author": "loner", "party": ""}]
    model = fitted(POSTS + simulated.posts_by(others), table)
    assert model.roster.ideology[-2] > 0.5 > -0.5 > model.roster.ideology[-1]
    assert model.lexicon.weights.tolist() == fitted().lexicon.weights.tolist()


def test_positions_in_the_order_are_used():
    table, truth = simulated.parliament(A=(-1, 8), B=(0.8, 8), C=(1, 8))
    posts = simulated.posts_by(truth)
    spaced, even = fitted(posts, table, "a=-1, b=0.8, c=1"), fitted(posts, table, ["A", "B", "C"])
    assert spaced.fingerprint == fitted(posts, table, {"A": -1, "B": 0.8, "C": 1}).fingerprint
    assert spaced.lexicon.weights.tolist() != even.lexicon.weights.tolist()


def test_a_party_is_the_same_in_any_case_or_unicode_form():
    spellings = {"Left": ["Grüne", "GRU\u0308NE"], "Right": ["Right", "right"]}
    table = [row | {"party": spellings[row["party"]][n % 2]} for n, row in enumerate(TABLE)]
    assert fitted(table=table, order="gru\u0308ne,RIGHT").terms_table() == fitted().terms_table()


def test_the_order_and_repeats_of_posts_do_not_matter():
    again, once = fitted(POSTS[::-1] + POSTS[:50]), fitted()
    assert again.terms_table() == once.terms_table()
    assert again.politicians_table() == once.politicians_table()
    assert fitted().fingerprint == once.fingerprint


def test_a_sheet_of_authors_and_texts_is_enough(tmp_path):
    pd.DataFrame(POSTS)[["author", "text"]].to_csv(tmp_path / "sheet.csv", sep=";", index=False)
    assert fitted(tmp_path / "sheet.csv").terms_table() == fitted().terms_table()


def test_a_politicians_accounts_are_one_author():
    moved = [p | {"author": f"@Vote{p['author']}"} if n % 2 else p for n, p in enumerate(POSTS)]
    accounts = [{"handle": f"vote{author}", "author": author} for author in TRUTH]
    expected = fitted().politicians_table()
    assert fitted(moved, accounts=accounts).politicians_table() == expected
    with_handles = [row | {"handle": f"vote{row['author']}"} for row in TABLE]
    table = fitted(moved, with_handles).politicians_table()
    assert table.drop_columns("handle") == expected and table["handle"][0].as_py() == "voteleft0"


def test_filters_choose_who_guides_but_everyone_is_scored():
    extra = [{"author": "minor", "party": "Far"}, {"author": "chatty", "party": "Left"}]
    chatter = [simulated.post(n, "chatty", f"{simulated.WORDS[0]} cat dog hen") for n in range(9)]
    posts = POSTS + simulated.posts_by({"minor": 2}) + chatter
    arguments = (posts, TABLE + extra, "Left,Right,Far")
    assert fitted(*arguments).roster.guides[-2:].tolist() == [True, True]
    roster = fitted(*arguments, min_party_size=3, min_lexicon_share=0.5).roster
    assert roster.guides[-2:].tolist() == [False, False]
    assert np.isfinite(roster.ideology).all()


def test_term_settings_shape_the_lexicon():
    assert {term.count(" ") for term in fitted(method="paper").lexicon.terms} == {1}
    assert {term.count(" ") for term in fitted(ngrams=(1, 3)).lexicon.terms} == {0, 2}
    assert len(fitted(min_politician_share=0.5).lexicon.terms) < len(fitted().lexicon.terms) / 5


@pytest.mark.parametrize(
    ("change", "error", "reason"),
    [
        ({"order": "Left,Tory"}, SettingsError, "'Tory'.*'Left', 'Right'"),
        ({"order": "Left"}, SettingsError, "two parties"),
        ({"order": "Left,left"}, SettingsError, "twice"),
        ({"order": "Left=1,Right=1"}, SettingsError, "two parties, apart"),
        ({"order": "Left=1,Right=0"}, SettingsError, "left to right"),
        ({"order": "Left=-1,Right"}, SettingsError, "every party"),
        ({"order": "Left=nan,Right=1"}, SettingsError, "every party"),
        ({"posts": []}, SettingsError, "nothing to fit"),
        ({"posts": [simulated.post(1, "stranger", "hi")]}, FitError, "listed politician"),
        ({"posts": POSTS[:450]}, FitError, "one party"),
        ({"posts": POSTS[:450], "method": "paper"}, FitError, "one party"),
        ({"posts": POSTS[:480]}, FitError, "15 on the left and 1 on the right"),
        ({"posts": [p | {"text": "the"} for p in POSTS]}, FitError, "too little text"),
        ({"posts": [p | {"text": POSTS[0]["text"]} for p in POSTS]}, FitError, "same words"),
        ({"table": [{"author": "left0"}]}, InputError, "party"),
        ({"table": [*TABLE, {"author": "LEFT0", "party": "Right"}]}, InputError, "two parties"),
        ({"table": [{"author": None, "party": "Right"}]}, InputError, "names no account"),
        ({"accounts": [{"handle": "left1", "author": "left0"}]}, InputError, "two politicians"),
    ],
)
def test_bad_input_is_refused_with_its_reason(change, error, reason):
    with pytest.raises(error, match=reason) as refusal:
        fitted(**change)
    assert "\n" not in str(refusal.value)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    st.integers(0, 2**32),
    st.integers(1, 6),
    st.integers(1, 12),
    st.sampled_from([0, 0.5, 30]),
    st.sampled_from(["guided", "paper"]),
)
def test_sparse_and_separable_inputs_give_finite_values_or_a_refusal(
    seed, members, words, distance, method
):
    chance = np.random.default_rng(seed)
    table, truth = simulated.parliament(Left=(-distance, members), Right=(distance, 3))
    posts = [
        simulated.post(f"{author}{number}", author, text)
        for author, x in truth.items()
        for number, text in enumerate(simulated.texts(chance, x, chance.integers(1, 9), words))
    ]
    try:
        model = fitted(posts, table, method=method, min_agreement=0)
    except HustingsError:
        return
    terms, positions, se = model.lexicon.place(
        Analyzer().analyze(model.lexicon.terms), *(np.arange(n := len(model.lexicon.terms)), n)
    )
    assert terms.all()
    assert np.isfinite([positions, se, model.lexicon.weights, model.lexicon.popularity]).all()
    assert not np.isinf([model.roster.ideology, model.roster.se, model.roster.left_out]).any()
    assert fitted(posts, table, method=method, min_agreement=0).fingerprint == model.fingerprint


def hustings(line, *more, **options):
    return CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False, **options)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hostile = {"author": "<script>x</script>", "party": "[/b]<i>"}
    posts = POSTS + simulated.posts_by({hostile["author"]: 0})
    pd.DataFrame(posts).to_csv("posts.csv", index=False)
    pd.DataFrame([*TABLE, hostile]).to_csv("people.csv", index=False)
    pd.DataFrame(simulated.follows(simulated.public(100), TRUTH)).to_csv("follows.csv", index=False)
    return tmp_path


FIT = "fit --politicians people.csv --order Left,Right --out a.model"


@pytest.mark.parametrize("more", ["posts.csv", "--follows follows.csv", "posts.csv --method paper"])
def test_the_command_reports_in_the_terminal_and_on_a_page(folder, more):
    result = hustings(f"{FIT} --report a.html {more}")
    assert "100.0% fall on their party's side" in result.output
    assert "[/b]<i>" in result.output
    assert Model.load("a.model").fingerprint in result.output
    page = (folder / "a.html").read_text("utf-8")
    assert "<svg" in page and "left0" in page
    assert "&lt;i&gt;" in page and "<script" not in page and "nan" not in page.split()


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("absent.csv", "absent.csv"),
        ("posts.csv --seeds people.csv", "text"),
        ("posts.csv --language klingon", "no stemmer"),
        ("posts.csv --report absent/a.html", "folder does not exist"),
        ("posts.csv --out posts.csv", "would replace"),
        ("posts.csv --out follows.csv", "is not a model"),
        ("posts.csv --report follows.csv", "in .html"),
    ],
)
def test_a_refused_command_prints_one_line_and_writes_nothing(folder, more, reason):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = hustings(f"{FIT} {more}")
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert reason in result.output
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_no_model_is_written_if_its_report_cannot_be(folder):
    (folder / "locked").mkdir(0o555)
    if os.access(folder / "locked", os.W_OK):
        pytest.skip("This user may write anywhere.")
    assert "read-only" in hustings(f"{FIT} posts.csv --report locked/a.html").output
    assert not (folder / "a.model").exists()


def test_a_refit_replaces_its_model(folder):
    hustings(f"{FIT} posts.csv")
    hustings(f"{FIT} posts.csv --method paper")
    assert Model.load("a.model").method == "paper"


@pytest.mark.parametrize(
    ("code", "filler"),
    [("de", "und der nicht"), ("es", "que los para"), ("fr", "les dans nous")],
)
def test_posts_in_another_language_are_not_read_as_english_by_default(code, filler):
    posts = [post | {"text": post["text"].replace(" ", f" {filler} ", 5)} for post in POSTS]
    with pytest.raises(FitError, match=f"--language {code},"):
        fitted(posts)
    assert fit(posts, TABLE, "Left,Right", seeds="none", language=code).text.language == code


def test_a_minority_language_is_left_out_of_the_fit_with_a_warning(caplog):
    spanish = [
        post | {"id": f"es{n}", "text": f"que los para {post['text']}"}
        for n, post in enumerate(POSTS[:100])
    ]
    assert fitted(POSTS + spanish).lexicon_fingerprint == fitted(POSTS).lexicon_fingerprint
    assert "--language en,es" in caplog.text


def test_explain_gives_the_same_from_the_shell_and_from_python(folder):
    hustings(f"{FIT} posts.csv")
    texts = [POSTS[0]["text"], POSTS[1]["text"]]
    expected, line = Model.load("a.model").explain(*texts), "explain --model a.model"
    piped = json.loads(hustings(f"{line} --json -", input="\n".join(texts)).output)
    assert piped["ideology"] == expected.ideology
    assert piped["terms"][0] == expected.terms[0]._asdict()
    shown = hustings(line, *texts).output
    assert f"{expected.ideology:+.2f}" in shown and "closest to Left" in shown
    assert "No score" in hustings(line, "hello").output


def test_the_published_recipe_places_congress():
    data = reference("data/us2020")
    model = fit(
        [data / "congress.jsonl.gz"], data / "politicians.csv", "D,R", method="paper", seeds="none"
    )
    both = model.politicians_table().to_pandas().merge(pd.read_csv(data / "congress_reference.csv"))
    assert both.ideology.corr(both.nominate) >= 0.92
