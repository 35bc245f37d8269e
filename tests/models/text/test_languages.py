import numpy as np
import pyarrow as pa
import pytest
from hustings.models.text import Analyzer, Tokens
from hustings.models.text.languages import SNOWBALL, detectable, stop_words
from hustings.models.text.matcher import Matcher
from hustings.models.text.query import QueryReader
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings.text import TextSettings
from hustings.services import query
from hustings.streaming.sources import read_posts

from tests.reference import reference
from tests.support import post, score

ENGLISH = [
    "Vote!",
    "#Trump2020 #MAGA",
    "War crimes: men die",
    "Los Angeles rally",
    "Ha ha ha ha",
    "WI MI PA NE CO LA",
    "Beyoncé backs Biden",
    "𝐕𝐎𝐓𝐄 𝐍𝐎𝐖 🗳️",
    "#EsPorLaPatria #DerDieDas",
    "",
]
FOREIGN = [
    "Das passiert heute mit #Trump",
    "On ne lâche rien dans cette campagne",
    "Que mal candidato es Biden",
    "Insomma parte il voto per Trump",
    "Niemand weet wat er nu gaat gebeuren",
    "Байден победил",
    "美國大選 #Trump",
]


def analyzer(**settings):
    return Analyzer(TextSettings(**settings))


def test_short_english_posts_are_kept_and_others_are_foreign():
    found = Analyzer().analyze(ENGLISH + FOREIGN).foreign
    assert found.tolist() == [False] * len(ENGLISH) + [True] * len(FOREIGN)
    assert not analyzer(detect_foreign=False).analyze(FOREIGN).foreign.any()
    assert not analyzer(language="none").analyze(FOREIGN).foreign.any()


def test_a_language_keeps_its_own_script():
    found = analyzer(language="russian").analyze(["Байден победил Trump", "It is all over", "美國"])
    assert found.foreign.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("text", "mark", "foreign"),
    [
        ("Biden gewinnt", "de-AT", True),
        ("Biden gewinnt", "German", True),
        ("Panalo Biden", "tl", True),
        ("Biden wins", "und", False),
        ("Biden wins", None, False),
        ("This is the end of the race", "de", False),
        ("Das ist nicht das Ende", "en", True),
    ],
)
def test_a_mark_decides_unless_the_words_contradict_it(text, mark, foreign):
    marks = pa.chunked_array([["en", mark]], pa.string())
    assert Analyzer().analyze(["Vote", text], marks).foreign.tolist() == [False, foreign]


def test_each_post_is_read_as_a_model_of_its_language_would():
    texts = ["The car of the son", "Les élections de l'été, car il vote", "", FOREIGN[0], "Taxes"]
    both = analyzer(language="English, fr").analyze(texts, pa.chunked_array([[None] * 4 + ["fr"]]))
    assert both.languages.tolist() == [0, 1, 0, -1, 1]
    assert len(set(both.keys)) == len(both.keys)
    for number, language in enumerate(["en", "fr", "en", "en", "fr"]):
        alone = analyzer(language=language).analyze([texts[number]])
        own = both.filter(np.arange(len(texts)) == number)
        assert own.keys[own.stems].tolist() == alone.keys[alone.stems].tolist()
        assert own.flags.tolist() == Tokens.joined([alone]).flags.tolist()
    with pytest.raises(SettingsError, match="'none' cannot be told"):
        analyzer(language="en,none")


def test_snowball_languages_have_stop_words_but_keep_their_politics():
    assert [code for code in SNOWBALL if not detectable(code)] == ["ne", "sr", "ta", "yi"]
    assert all(stop_words(code) for code in filter(detectable, SNOWBALL))
    assert analyzer(language="it").analyze(["Il governo della destra"]).spell(0) == [
        "governo",
        "destra",
    ]


def test_a_foreign_post_is_counted_but_is_no_evidence(tmp_path):
    words = "liberty enterprise tradition borders"
    foreign = [post(n, f"de{n}", f"Das ist nicht {words}") for n in (2, 3)]
    score(tmp_path / "db", [post(1, "ann", words), *foreign, {"notice": "delete", "id": "3"}])
    assert query("SELECT terms > 0 FROM posts ORDER BY serial", tmp_path / "db")[0].to_pylist() == [
        True,
        False,
    ]
    counts = query("SELECT posts, foreign_posts FROM windows('1 day')", tmp_path / "db")
    assert counts.to_pylist() == [{"posts": 2, "foreign_posts": 1}]


def test_real_german_is_foreign_and_real_english_is_not():
    german = read_posts(reference("data/de2021/posts.jsonl.gz"))["text"]
    english = read_posts(reference("data/stance2020/posts.jsonl.gz"))["text"].to_pylist()
    assert Analyzer().analyze(german).foreign.mean() > 0.97
    openings = [" ".join(text.split()[:5]) for text in english]
    assert Analyzer().analyze(english + openings).foreign.mean() < 0.002


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("impôts", [0, 1, 0]),
        ("car", [1, 0, 0]),
        ("trudeau -impôts", [1, 0, 1]),
        ("gouvern*", [0, 0, 1]),
    ],
)
def test_a_search_is_read_in_each_language(wanted, expected):
    texts = ["The car of Trudeau", "Les impôts de Trudeau, car", "Le gouvernement de Trudeau"]
    reader = QueryReader(TextSettings(language="en,fr"))
    matcher = Matcher([reader.read(wanted)], reader.stemmer)
    assert matcher(analyzer(language="en,fr").analyze(texts))[0].tolist() == expected
