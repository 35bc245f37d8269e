"""Known topics: what a fit learns from seeds, posts and names."""

import numpy as np
import pytest
from hustings.models.layout import TOPICS
from hustings.models.text import Analyzer
from hustings.models.text.tokens import Bags
from hustings.models.topics import TopicTracker, fit_topics, starter_seeds, training
from hustings.models.topics.classifier import PRIOR_LENGTH, Classifier
from hustings.schemas.errors import FitError
from hustings.schemas.settings.text import TextSettings
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from tests.models.topics.simulated import KNOWN, PLAIN, seeded_topics, stream, write


def known_labels(seeded, texts, text=PLAIN):
    given, _, topics = stream(TopicTracker(seeded, text=text), texts, text)
    return [topics[topic].label if topics[topic].known else None for topic in given]


def test_posts_teach_a_topic_words_that_its_seeds_lack():
    texts = [f"{theme}12 the1 {theme}15 the2 {theme}19 the3" for theme in KNOWN]
    assert known_labels(seeded_topics(), texts) == list(KNOWN)


def test_chatter_and_unknown_words_get_no_known_topic():
    texts = write(np.random.default_rng(1), [None, "unheard"] * 500)
    assert np.mean([label is None for label in known_labels(seeded_topics(), texts)]) > 0.99


@pytest.mark.parametrize("themes", [[None], KNOWN], ids=["none on a topic", "all on a topic"])
def test_politicians_need_not_be_typical(themes):
    random, analyzer = np.random.default_rng(2), Analyzer(PLAIN)
    seeds = write(random, KNOWN * 60, topical=3, everyday=0)
    posts = analyzer.analyze(write(random, themes * (1500 // len(themes))))
    seeded = fit_topics(seeds, KNOWN * 60, posts, analyzer)
    truth = [*KNOWN, None] * 100
    assert np.mean(np.equal(known_labels(seeded, write(random, truth)), truth)) > 0.95


def test_two_topics_may_fill_all_the_posts():
    random, analyzer, themes = np.random.default_rng(5), Analyzer(PLAIN), KNOWN[:2]
    seeds = write(random, themes * 40, topical=4, everyday=0)
    posts = write(random, themes * 700, topical=3, everyday=5)
    seeded = fit_topics(seeds, themes * 40, analyzer.analyze(posts), analyzer)
    assert known_labels(seeded, posts[:400]) == list(themes * 200)


def test_a_fit_is_repeatable():
    first, second = TOPICS.write(seeded_topics()), TOPICS.write(seeded_topics())
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_the_survey_is_counted_by_stem_and_topic():
    answers = ["Taxes, taxes and rents", "high rent", "taxing", "no idea"]
    seeded = fit_topics(answers, ["Taxes", " Housing ", "Taxes", ""], None, Analyzer())
    assert (seeded.labels, seeded.sizes.tolist()) == (("Taxes", "Housing"), [2, 1])
    assert seeded.counts[seeded.words.index("taxes")].tolist() == [3, 0]
    assert seeded.counts.sum() == 6


def test_a_topic_is_one_however_it_is_typed():
    labels = ["santé.", "Santé", "Sante\u0301", "SANTÉ", "Santé", "Public  debt", "Public debt"]
    seeded = fit_topics(["doctors"] * 5 + ["deficit"] * 2, labels, None, Analyzer())
    assert (seeded.labels[0], seeded.sizes.tolist()) == ("Santé", [5, 2])


def test_names_go_unless_they_are_everyday_words():
    analyzer = Analyzer()
    names = ["GREEN, Ada", "Bo Quill", "Lantern", "Energy"]
    posts = analyzer.analyze(
        ["green energy now"] * 30 + ["thanks Ada Green", "Bo Quill", "Quill lied"]
    )
    seeded = fit_topics([], [], posts, analyzer, names)
    assert set(seeded.names) == set(analyzer.analyze(["ada bo quill lantern energy"]).keys)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["rents", "the 12"], ["Housing", "Other"], "'Other' hold only stop words"),
        (["rents", "taxes"], ["", None], "No seed has a topic"),
        (["rents"] * 600, [f"answer {n}" for n in range(600)], "name 600 topics"),
    ],
)
def test_unusable_seeds_get_one_clear_line(texts, labels, message):
    with pytest.raises(FitError, match=message):
        fit_topics(texts, labels, None, Analyzer())


@pytest.mark.parametrize(
    ("language", "text", "label"),
    [
        ("en", "Waited nine hours for a doctor at the hospital", "Health"),
        ("de", "Die Mieten steigen und niemand baut Wohnungen", "Wohnen"),
        ("fr", "Nos agriculteurs et nos éleveurs n'en peuvent plus", "Agriculture"),
        ("es", "Los alquileres suben y los inquilinos no pueden más", "Vivienda"),
        ("en,fr", "Nous ne trouvons plus de médecins dans les hôpitaux de la région", "Health"),
        (
            "de,en",
            "The police have arrested the man they wanted for murder",
            "Innere Sicherheit",
        ),
    ],
)
def test_starter_seeds_work_with_no_posts_at_all(language, text, label):
    settings = TextSettings(language=language)
    seeded = fit_topics(*starter_seeds(language), None, Analyzer(settings))
    assert len(seeded.labels) >= 20
    assert known_labels(seeded, [text, "zork blarg quux"], settings) == [label, None]


@pytest.mark.parametrize("languages", ["en,de,fr,es", "de,en,fr,es", "fr,en,de,es", "es,en,de,fr"])
def test_languages_share_the_areas_of_the_first(languages):
    assert set(starter_seeds(languages)[1]) == set(starter_seeds(languages[:2])[1])


def test_seeds_added_at_the_end_change_no_id():
    texts, labels = ["high rents", "sales tax"], ["Housing", "Taxes"]
    before = fit_topics(texts, labels, None, Analyzer()).labels
    after = fit_topics([*texts, "farmers"], [*labels, "Agriculture"], None, Analyzer()).labels
    assert after == (*before, "Agriculture")


def test_seeds_labelled_none_are_examples_of_no_topic():
    texts, labels = ["house prices", "rents", "taxes"], ["Housing", "Housing", "Taxes"]
    post = ["White House briefing room"]
    assert known_labels(fit_topics(texts, labels, None, Analyzer()), post, None) == ["Housing"]
    texts, labels = [*texts, "the White House", "House briefing"], [*labels, "None", "none"]
    seeded = fit_topics(texts, labels, None, Analyzer())
    assert (seeded.labels, known_labels(seeded, post, None)) == (("Housing", "Taxes"), [None])


def test_the_starter_set_lends_its_words_to_a_matching_topic():
    random, (texts, labels) = np.random.default_rng(0), map(np.array, starter_seeds("en"))
    unseen = ["malaria hepatitis measles", "Bosnia Serbia Kosovo", "dams reservoirs flooding"]
    heard = [not any(word in text for word in " ".join(unseen).split()) for text in texts]
    areas = ["Health", "Taxes", "Foreign policy", "none"] * 150
    posts = [" ".join(random.choice(texts[(labels == area) & heard], 6)) for area in areas]
    seeds = ["health care", "doctors", "covid", "medical insurance", "taxes", "tax cuts"]
    seeded = fit_topics(seeds, ["Care"] * 4 + ["Tax"] * 2, Analyzer().analyze(posts), Analyzer())
    assert known_labels(seeded, unseen, None) == ["Care", None, None]


def test_other_languages_have_no_starter_seeds():
    assert starter_seeds("fi") is None


def test_the_classifier_agrees_with_scipys_softmax():
    random = np.random.default_rng(3)
    weights = random.normal(0, 4, (50, 7)).astype(np.float32)
    bias = random.normal(-3, 1, 7).astype(np.float32)
    words = random.integers(0, 50, (500, 6)).astype(np.int32)
    bags = Bags(np.arange(501) * 6, words.ravel())
    topics, probabilities = Classifier(weights, bias, words).classify(
        bags, np.arange(50, dtype=np.int32)
    )
    scores = weights[words].sum(axis=1) / np.sqrt(6 + PRIOR_LENGTH) + bias
    expected = softmax(np.pad(scores, ((0, 0), (0, 1))), axis=1)
    assert (topics == expected.argmax(axis=1)).all()
    assert probabilities == pytest.approx(expected.max(axis=1), abs=0.002)


def test_the_regression_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(training, "DROPOUT", 0.0)
    random = np.random.default_rng(4)
    rows = (random.random((5000, 12)) < 0.3).astype(np.float32)
    labels = (rows @ random.normal(size=(12, 3)) + random.gumbel(size=(5000, 3))).argmax(axis=1)
    weights, bias = training.regress(csr_array(rows), np.eye(3)[labels], 1.0, random, effort=10)
    expected = LogisticRegression(C=1e6).fit(rows, labels).predict_proba(rows)
    assert np.abs(softmax(rows @ weights + bias, axis=1) - expected).mean() < 0.02
