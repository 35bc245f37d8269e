"""`validate` on a sample of coded posts."""

import functools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.models.ideology.roster import Roster
from hustings.models.model import Model
from hustings.models.text import Analyzer
from hustings.models.topics.classifier import AreaClassifier
from hustings.schemas.errors import InputError
from hustings.schemas.settings.topics import TopicSettings
from hustings.services import validate
from hustings.services.cli import main
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from tests.models.topics.simulated import KNOWN, PLAIN, seeded_topics, write

LABELS = [*KNOWN, "none"]


@functools.cache
def model(method=None):
    return Model(PLAIN, Roster.listing([]), topics=seeded_topics(method))


def sample(size=600):
    """The coders see a subject in a third of the posts that show none."""
    random = np.random.default_rng(0)
    themes = random.choice([*KNOWN, None], size)
    unseen = np.where(random.random(size) < 0.3, "taxes", "none")
    return pd.DataFrame({"text": write(random, themes), "topic": np.where(themes, themes, unseen)})


def classified(topics, texts):
    return AreaClassifier(topics, TopicSettings()).assign(Analyzer(PLAIN).analyze(list(texts)))


def test_the_figures_agree_with_scikit_learn():
    coded = sample()
    given = np.array(LABELS)[classified(model().topics, coded.text).topic]
    found = validate(model(), coded.assign(author="ann", topic=coded.topic.str.upper()))
    table = found.table().to_pandas().set_index("area")
    precision, recall, *_ = precision_recall_fscore_support(coded.topic, given, labels=LABELS)
    assert table.precision[LABELS].tolist() == pytest.approx(precision)
    assert table.recall[LABELS].tolist() == pytest.approx(recall)
    assert found.accuracy == table.recall["all"] == np.mean(given == coded.topic)
    counts = confusion_matrix(coded.topic, given, labels=LABELS)
    worst = {"coded": "taxes", "given": "none", "posts": counts[2, 3]}
    assert found.confusions().to_pylist()[0] == worst


def test_the_command_saves_a_calibrated_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model().save("a.model")
    (coded := sample()).to_csv("coded.csv", index=False)
    outputs = "--save-calibrated b.model --report page.html --out table.csv"
    result = CliRunner().invoke(main, f"validate --model a.model --reference coded.csv {outputs}")
    assert "Of 600 coded posts" in result.output
    assert "Confusions" in (tmp_path / "page.html").read_text()
    topics = Model.load("b.model").topics
    assert topics.confusions.sum() == 600
    areas, probabilities = classified(topics, coded.text)
    for posts in (areas == 3, areas < 3):
        right = np.array(LABELS)[areas[posts]] == coded.topic[posts]
        assert probabilities[posts].mean() == pytest.approx(right.mean(), abs=0.02)


def test_other_topics_and_uncoded_rows_are_owned_up_to():
    coded = sample(200)
    coded.loc[:9, "topic"], coded.loc[10:14, "topic"] = "Sport", None
    found = validate(model(), coded)
    assert "wrong: Sport" in found.notes[-2] and "5 rows" in found.notes[-1]
    with pytest.raises(InputError, match="lacks: Sport"):
        found.calibrated_model()


def test_a_sample_must_be_fit_to_calibrate():
    with pytest.raises(InputError, match="at least 100"):
        validate(model(), sample(50)).calibrated_model()
    found = validate(model("paper"), sample(200))
    assert found.table()["given"][0].as_py() == 200
    with pytest.raises(InputError, match="paper"):
        found.calibrated_model()
