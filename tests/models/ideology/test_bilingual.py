"""The left writes mostly French and the right mostly English, and that must not matter."""

import functools

import numpy as np
import pandas as pd
import pytest
from hustings.models.text import Analyzer
from hustings.schemas.errors import FitError
from hustings.services import fit, query, run

from tests.models.ideology import simulated

TABLE, TRUTH = simulated.parliament(Left=(-1, 20), Right=(1, 20))
SPEECHES = simulated.posts_by(TRUTH, each=60)
ON_LEFT = np.array([post["author"].startswith("left") for post in SPEECHES])
IN_FRENCH = np.random.default_rng(0).random(len(SPEECHES)) < np.where(ON_LEFT, 0.8, 0.2)
PUBLIC = simulated.public(500)
POSTS, POSITIONS = simulated.posts_by(PUBLIC, each=4, seed=7), np.array([*PUBLIC.values()])


@functools.cache
def model():
    speeches = simulated.in_language(SPEECHES, IN_FRENCH)
    return fit(speeches, TABLE, "Left,Right", language="en,fr", seeds="none")


def scores(fitted, french):
    posts = pd.DataFrame(simulated.in_language(POSTS, np.resize(french, len(POSTS))))
    tokens = Analyzer(fitted.text).analyze(posts.text.tolist())
    return fitted.lexicon.place(tokens, pd.factorize(posts.author)[0], len(PUBLIC))[1]


def test_each_language_and_their_mix_place_people_as_a_model_of_one_does():
    alone = scores(fit(SPEECHES, TABLE, "Left,Right", seeds="none"), [False])
    for french in ([False], [True], [False, True]):
        found = scores(model(), french)
        assert np.corrcoef(found, POSITIONS)[0, 1] > np.corrcoef(alone, POSITIONS)[0, 1] - 0.02
        assert found.mean() == pytest.approx(alone.mean(), abs=0.1)
    assert set(model().terms_table()["language"].to_pylist()) == {"en", "fr"}


def test_an_edition_does_not_learn_the_language_from_citizens(tmp_path):
    by_left = np.repeat(POSITIONS < 0, 4)
    french = np.repeat(np.random.default_rng(1).random(len(PUBLIC)), 4) < np.where(
        by_left, 0.8, 0.2
    )
    run(simulated.in_language(POSTS, french), tmp_path / "db", model(), identities="keep")
    found = query("FROM citizens", tmp_path / "db").to_pandas().set_index("author").loc[[*PUBLIC]]
    assert found.edition.min() >= 1
    design = np.c_[french[::4], POSITIONS, POSITIONS < 0, np.ones(len(PUBLIC))]
    by_language, by_position, *_ = np.linalg.lstsq(design, found.ideology)[0]
    assert abs(by_language) < 0.15 * by_position


def test_a_language_of_one_side_alone_is_refused():
    with pytest.raises(FitError, match="do not separate the sides"):
        speeches = simulated.in_language(SPEECHES, IN_FRENCH & ON_LEFT)
        fit(speeches, TABLE, "Left,Right", language="en,fr", seeds="none")
