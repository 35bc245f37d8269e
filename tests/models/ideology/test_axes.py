import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.models.ideology import summary
from hustings.models.model import Model
from hustings.models.text import Analyzer
from hustings.schemas.errors import FitError, SettingsError
from hustings.schemas.settings import Settings
from hustings.services import fit
from hustings.services.cli import main

from tests.models.ideology import simulated
from tests.models.ideology.simulated import IDENTITY, MEMBERS, ORDER, PLACES, SPEECHES, two_axes
from tests.reference import reference


def placed(fitted, places, each):
    posts = pd.DataFrame(simulated.posts_on_map(places, each, seed=9))
    tokens, authors = Analyzer().analyze(posts.text.tolist()), pd.factorize(posts.author)[0]
    first = fitted.lexicon.place(tokens, authors, len(places))[1]
    return first, fitted.spectrum.place(tokens, authors, len(places))


def test_a_second_axis_is_found_and_does_not_repeat_the_first():
    truth = np.random.default_rng(0).normal(size=(400, 2))
    _, profiles = placed(two_axes(), dict(enumerate(truth)), each=12)
    along, across = np.corrcoef(profiles.positions[:, 0], truth.T)[0, 1:]
    assert across > 0.85 and abs(along) < 0.2
    assert two_axes().axes[0].poles == ("federalist", "sovereigntist")


def test_probabilities_are_calibrated_and_shares_are_corrected():
    sizes = {"Red": 1400, "Rose": 200, "Teal": 200, "Blue": 200}
    party, places = simulated.followers_of(sizes, seed=6)
    _, profiles = placed(two_axes(), places, each=2)
    right = np.array(two_axes().spectrum.party_names)[profiles.probabilities.argmax(axis=1)] == [
        *party.values()
    ]
    balanced = np.repeat([1 / 7, 1, 1, 1], [*sizes.values()])
    sureness = np.average(profiles.probabilities.max(axis=1), weights=balanced)
    assert sureness == pytest.approx(np.average(right, weights=balanced), abs=0.06)
    assert profiles.probabilities[:, 0].mean() < 0.62
    shares = profiles.votes.sum(axis=0) / profiles.votes.sum()
    assert shares == pytest.approx([0.7, 0.1, 0.1, 0.1], abs=0.05)


def test_the_model_depends_on_no_order_and_survives_its_file(tmp_path):
    poles = {"identity": two_axes().axes[0].poles}
    again = fit(
        SPEECHES[::-1], MEMBERS, ORDER, axes={"identity": IDENTITY}, poles=poles, seeds="none"
    )
    assert again.politicians_table() == two_axes().politicians_table()
    two_axes().save(tmp_path / "model")
    found = Model.load(tmp_path / "model").explain(*(post["text"] for post in SPEECHES[:12]))
    assert found == two_axes().explain(*(post["text"] for post in SPEECHES[:12]))
    assert found.closest_party == "Red" and found.parties["Red"] > 0.9
    assert found.axes["identity"][0] < -0.5


def test_two_parties_need_nothing_more():
    assert fit(SPEECHES, MEMBERS, "Red,Blue", seeds="none").spectrum is None


def test_the_papers_method_finds_two_dimensions_in_words_and_in_follows():
    fans = np.random.default_rng(0).normal(size=(300, 2))
    follows = simulated.follows_on_map({f"fan{n}": place for n, place in enumerate(fans)})
    words = Settings().updated(ideology={"method": "paper", "ngrams": [1]})
    found = fit(SPEECHES, MEMBERS, follows=follows, dimensions=2, seeds="none", settings=words)
    table, truth = found.politicians_table().to_pandas(), np.array([*PLACES.values()])
    for plane in (["ideology", "axis2"], ["network", "axis2_network"]):
        _, residuals, *_ = np.linalg.lstsq(np.c_[table[plane], np.ones(len(table))], truth)
        assert (residuals / len(truth) / truth.var(axis=0)).max() < 0.25


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"order": None}, SettingsError, "Give --order"),
        ({"dimensions": 2}, SettingsError, "needs --method paper"),
        ({"method": "paper", "dimensions": 9}, SettingsError, "from 1 to"),
        ({"method": "paper", "axes": {"a": IDENTITY}}, SettingsError, "unguided"),
        ({"axes": {"SE": IDENTITY}}, SettingsError, "cannot be called"),
        ({"axes": {'a"b': IDENTITY}}, SettingsError, "cannot be called"),
        ({"axes": {"a": IDENTITY, "A": IDENTITY}}, SettingsError, "one name"),
        ({"axes": {"a": "Red,Tory"}}, SettingsError, "Give --axis a some"),
        ({"axes": {"a": IDENTITY}, "poles": {"a": "one"}}, SettingsError, "two names"),
        ({"poles": {"a": "one,two"}}, SettingsError, "no --axis"),
        ({"order": "Red,Blue", "axes": {"a": IDENTITY}}, SettingsError, "--order needs it"),
        ({"order": "Red,Blue", "axes": {"a": "Blue,Red"}}, FitError, "three parties"),
    ],
)
def test_axes_that_cannot_be_fitted_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fit(SPEECHES, MEMBERS, **{"order": ORDER, "seeds": "none"} | options)


def test_the_command_draws_the_map_and_names_the_politicians(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(SPEECHES).to_csv("posts.csv")
    pd.DataFrame(MEMBERS).to_csv("people.csv")
    line = (
        f"fit posts.csv --politicians people.csv --order {ORDER} --axis identity:{IDENTITY} "
        "--poles identity:no,yes --seeds none --out a.model --report fit.html"
    )
    output = CliRunner().invoke(main, line.split(), catch_exceptions=False).output
    assert "On identity, they agree" in output and "sound most like their own party" in output
    page = (tmp_path / "fit.html").read_text()
    assert "identity: no below, yes above" in page and "Dr Red0" in page and "<details" not in page
    assert Model.load("a.model").fingerprint in page


def test_an_order_that_the_words_contradict_is_pointed_out(caplog):
    assert not summary.contradictions(two_axes().roster)
    folder = reference("data/de2021")
    inputs = [folder / "posts.jsonl.gz"], folder / "politicians.csv"
    fit(*inputs, "Linke,B90Grune,SPD,CDU,FDP,CSU,AfD", language="de", seeds="none")
    assert "contradict" not in caplog.text
    fit(*inputs, "Linke,AfD,B90Grune,CDU,SPD,FDP,CSU", language="de", seeds="none")
    assert "they put CDU well to the right of SPD" in caplog.text
