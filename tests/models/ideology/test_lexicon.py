import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hustings.models.ideology.scale import UNIT
from hustings.models.text import Analyzer
from hustings.services.fitting import fit
from hustings.streaming.sources import read_posts
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from scipy.special import softmax

from tests.models.ideology import simulated
from tests.reference import reference


@functools.cache
def model(method="guided"):
    table, truth = simulated.parliament()
    return fit(simulated.posts_by(truth), table, "Left,Right", seeds="none", method=method)


@functools.cache
def real_lexicon():
    folder = reference("data/us2020")
    return fit([folder / "congress.jsonl.gz"], folder / "politicians.csv", "D,R").lexicon


def coverage(lexicon, tokens, halves):
    """How often authors `2i` and `2i + 1` differ by less than their 95% interval allows."""
    placed = lexicon.place(tokens, halves, halves.max() // 2 * 2 + 2)
    terms, positions, se = (values.reshape(-1, 2).T for values in placed)
    return (abs(positions[0] - positions[1]) < 1.96 * np.hypot(*se))[terms.all(axis=0)].mean()


def directly(lexicon, counts):
    """The paper's equation 2 with the prior, maximised over both of its variables by SciPy."""

    def loss(values):
        logs = values[0] + lexicon.popularity + lexicon.weights * values[1]
        surplus = np.exp(logs) - counts
        gradient = [surplus.sum(), surplus @ lexicon.weights + lexicon.prior * values[1]]
        return np.exp(logs).sum() - counts @ logs + lexicon.prior * values[1] ** 2 / 2, gradient

    start = [np.log(counts.sum() / np.exp(lexicon.popularity).sum()), 0]
    best = minimize(loss, start, jac=True, tol=1e-10).x[1]
    return best * (lexicon.left_stretch if best < 0 else lexicon.right_stretch)


@pytest.mark.parametrize("method", ["guided", "paper"])
@pytest.mark.parametrize(("position", "posts"), [(-3, 1), (-1, 40), (0, 3), (0.5, 1), (4, 500)])
def test_scores_equal_a_direct_maximisation(method, position, posts):
    lexicon = model(method).lexicon
    tokens = Analyzer().analyze(simulated.texts(np.random.default_rng(0), position, posts, 40))
    counts = np.bincount(lexicon.vocabulary.match(tokens).words, minlength=len(lexicon.terms))
    _, (score,), _ = lexicon.place(tokens, np.zeros(posts, int), 1)
    assert score == pytest.approx(directly(lexicon, counts), abs=1e-4)


def test_real_scores_are_exact_even_for_an_account_that_repeats_one_term():
    lexicon = real_lexicon()
    for term in np.argsort(lexicon.weights)[np.linspace(0, len(lexicon.terms) - 1, 9, dtype=int)]:
        for uses in (1, 30, 10_000):
            weight = lexicon.weights[term] * uses

            def slope(x, uses=uses, weight=weight):
                mean = softmax(lexicon.popularity + lexicon.weights * x) @ lexicon.weights
                return weight - uses * mean - lexicon.prior * x

            best = brentq(slope, -8, 8) if slope(-8) > 0 > slope(8) else 8 * np.sign(slope(0))
            score, _ = lexicon.score(*np.array([[uses], [round(weight * UNIT)], [uses]]))
            assert score == pytest.approx(lexicon.stretched(np.array([best])), abs=1e-4)


@given(st.permutations(range(8)), st.integers(0, 8))
def test_a_posts_evidence_does_not_depend_on_its_batch(order, cut):
    lexicon, analyzer = model().lexicon, Analyzer()
    texts = np.array([*simulated.texts(np.random.default_rng(0), 0, 7), ""])
    whole = np.array(lexicon.evidence(analyzer.analyze(texts.tolist())))
    parts = [
        lexicon.evidence(analyzer.analyze(part.tolist())) for part in np.split(texts[order], [cut])
    ]
    assert np.hstack(parts).tolist() == whole[:, order].tolist()


def test_an_author_without_terms_has_no_score():
    terms, position, se = model().lexicon.place(Analyzer().analyze(["hello"]), np.array([0]), 2)
    assert terms.tolist() == [0, 0]
    assert np.isnan([position, se]).all()


def test_citizens_are_placed_near_the_truth():
    truth = np.array(list(simulated.public().values()))
    posts = [post["text"] for post in simulated.posts_by(simulated.public(), each=10)]
    authors = np.repeat(np.arange(len(truth)), 10)
    _, positions, _ = model().lexicon.place(Analyzer().analyze(posts), authors, len(truth))
    assert np.corrcoef(positions, truth)[0, 1] > 0.96


def test_intervals_allow_for_posts_whose_words_go_together():
    chance = np.random.default_rng(0)

    def moody(position):
        return simulated.texts(chance, position + chance.normal(0, 0.7), 1, words=20)[0]

    table, truth = simulated.parliament(Left=(-1, 25), Right=(1, 25))
    speeches = [(author, x) for author, x in truth.items() for _ in range(60)]
    posts = [simulated.post(n, author, moody(x)) for n, (author, x) in enumerate(speeches)]
    lexicon = fit(posts, table, "Left,Right", seeds="none").lexicon
    texts = [moody(x) for x in simulated.public(500).values() for _ in range(16)]
    tokens, halves = Analyzer().analyze(texts), np.arange(8000) // 8
    assert coverage(replace(lexicon, clustering=0.0), tokens, halves) < 0.75
    assert coverage(lexicon, tokens, halves) > 0.9


def test_real_citizens_halves_agree_as_often_as_their_intervals_promise():
    posts = read_posts(reference("data/us2020/public.jsonl.gz"))[:200_000]
    authors, _ = pd.factorize(posts["author"].to_pandas())
    halves = 2 * authors + np.random.default_rng(0).integers(2, size=len(authors))
    assert 0.92 <= coverage(real_lexicon(), Analyzer().analyze(posts["text"]), halves) <= 0.98


def test_an_explanation_adds_up_to_the_score():
    texts = simulated.texts(np.random.default_rng(0), 1.5, 3)
    found = model().explain(*texts)
    _, score, se = model().lexicon.place(Analyzer().analyze(texts), np.zeros(3, int), 1)
    assert (found.ideology, found.se, found.closest_party) == (score[0], se[0], "Right")
    assert sum(term.moved for term in found.terms) == pytest.approx(found.ideology)
    assert found.terms[0].moved == max(abs(term.moved) for term in found.terms)
    assert found.terms[0].weight > 0


def test_a_text_without_terms_is_explained_as_such():
    assert model().explain("hello")[:4] == (None, None, None, [])
