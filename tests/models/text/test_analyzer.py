import re
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
import Stemmer
from hustings.models.compiled.hashing import hash_strings
from hustings.models.text import Analyzer, analyzer, pieces
from hustings.models.text.tokens import BREAK, CUT, QUOTED, REPEAT
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings.text import TextSettings
from hypothesis import given
from hypothesis import strategies as st


def words(text, **settings):
    return Analyzer(TextSettings(**settings)).analyze([text]).spell(0)


def keys(tokens):
    return [part.tolist() for part in np.split(tokens.keys[tokens.stems], tokens.offsets[1:-1])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @ada: Vote TODAY!", ["vote", "today"]),
        (
            "see https://t.co/a1?x=y&z=1 www.example.org example.org/path ballots",
            ["see", "ballots"],
        ),
        ("ask @ada.example.org or ada@example.org soon", ["ask", "soon"]),
        ("jobs &amp; wages &lt;3 caf&eacute; &#x1F30A;", ["jobs", "wages", "café", "🌊"]),
        ("#AfD #MdBs", ["afd", "mdbs"]),
        ("jane.doe@example.org jane_doe+x@example.org ＠jane jane.example.org", []),
        ("X.COM/jane https://x.com/José_jane/1 left-wing wages.Then", ["left", "wing", "wages"]),
        ("cut&copy", ["cut", "copy"]),
        ("&amp;eacute;", ["eacute"]),
        ("#StopTTIPNow2027", ["stopttipnow2027", "stop", "ttip"]),
        ("#GAsen #IAsenRace #IVoted", ["gasen", "iasenrace", "iasen", "race", "ivoted", "voted"]),
        ("senator’s senator's", ["senator", "senator"]),
        ("𝐕𝐎𝐓𝐄 ｖｏｔｅ vo\u00adte", ["vote"] * 3),
        ("win🇺🇸🇫🇷👍🏽", ["win", "🇺🇸", "🇫🇷", "👍"]),
        ("Выборы 选举 चुनाव", ["выборы", "选", "举", "चुनाव"]),
        ("2024 covid19 " + "x" * 500, ["covid19"]),
        ("", []),
    ],
)
def test_words(text, expected):
    assert [word for word in words(text) if word != "now"] == expected


def test_french_elisions_go():
    assert words("L’économie qu'on aime d'abord", language="fr") == ["économie", "aime", "abord"]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Voters demanded cheaper hospitals and better schooling"),
        ("fr", "Les électeurs réclamaient des hôpitaux modernes"),
        ("de", "Die Wählerinnen forderten größere Krankenhäuser"),
        ("es", "Los votantes pidieron mejores hospitales públicos"),
    ],
)
def test_stems_are_snowballs(language, text):
    reader = Analyzer(TextSettings(language=language))
    kept = [w for w in re.findall(r"\w+", text.lower()) if w not in reader.settings.stop_words]
    stems = Stemmer.Stemmer(language).stemWords(kept)
    assert len(stems) >= 4
    assert keys(reader.analyze([text])) == [hash_strings(pa.array(stems)).tolist()]
    assert keys(reader.analyze([unicodedata.normalize("NFD", text)])) == keys(
        reader.analyze([text])
    )


def test_phrases_end_at_sentences_and_quotes_are_marked():
    tokens = Analyzer().analyze(["cut the taxes. Build roads QT @ada raise taxes"])
    assert ((tokens.flags & BREAK) > 0).tolist() == [True, False, True, False, True, False]
    assert ((tokens.flags & QUOTED) > 0).tolist() == [False] * 4 + [True] * 2


def test_an_unknown_language_is_refused():
    with pytest.raises(SettingsError, match="no stemmer"):
        Analyzer(TextSettings(language="klingon"))


PIECES = [*"#@&;:/.'’ \n_-Aa1é🇺😀选\u0301", "http", "amp", "QT @", "www", "&#10;", "vote"]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.lists(TEXTS, min_size=1))
def test_a_post_reads_the_same_alone_and_in_a_batch(texts):
    together = Analyzer().analyze(pa.array(["x", *texts])[1:])
    reader = Analyzer()
    alone = [reader.analyze([text]) for text in texts]
    assert keys(together) == [keys(tokens)[0] for tokens in alone]
    assert together.flags.tolist() == [flag for tokens in alone for flag in tokens.flags]


@pytest.mark.parametrize("limit", [(analyzer, "CACHED_WORDS"), (pieces, "CACHED_PIECES")])
def test_emptying_a_cache_changes_nothing(monkeypatch, limit):
    texts = [f"voters w{number} ballots" for number in range(30)]
    expected = keys(Analyzer().analyze(texts))
    monkeypatch.setattr(*limit, 5)
    reader = Analyzer()
    assert [keys(reader.analyze([text]))[0] for text in texts] == expected


def test_repeats_and_cut_hashtags_are_marked():
    tokens = Analyzer().analyze(["votes #VoteBlue voting #blue", "vote #ItIsSo"])
    assert tokens.spell(0) == ["vote", "voteblue", "vote", "blue", "vote", "blue"]
    assert np.flatnonzero(tokens.flags & REPEAT).tolist() == [2, 4, 5]
    assert np.flatnonzero(tokens.flags & CUT).tolist() == [1]


@given(st.lists(st.lists(st.sampled_from(["tax", "é" * 20, "x" * 63, "", "war"]), max_size=30)))
def test_blanks_are_found_wherever_they_fall(posts):
    tokens = Analyzer().analyze([" ".join(words) for words in posts])
    assert [*map(tokens.spell, range(len(posts)))] == [[*filter(None, words)] for words in posts]
