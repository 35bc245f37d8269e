import random
import re
import weakref

import numpy as np
import pytest
from hustings.models.text import Analyzer
from hustings.models.text.matcher import Matcher
from hustings.models.text.query import QueryReader
from hustings.schemas.errors import QueryError
from hustings.schemas.settings.text import TextSettings

READER = QueryReader(find_politician=lambda account: {"ada": 3}.get(account.lower(), -1))


def matches(query, texts, language="en"):
    settings = TextSettings(language=language)
    reader = QueryReader(settings)
    matcher, analyzer = Matcher([reader.read(query)], reader.stemmer), Analyzer(settings)
    together = matcher(analyzer.analyze(texts))[0].tolist()
    assert together == [matcher(analyzer.analyze([text]))[0][0] for text in texts]
    return together


@pytest.mark.parametrize(
    ("query", "found", "missed"),
    [
        ("steal", ["STEALING it", "#StopTheSteal", "#steal"], ["steel", "@steal", "x.org/steal"]),
        ("#StopTheSteal", ["#stopthesteal!"], ["stop the steal", "stopthesteal"]),
        ("#stop_the_steal", ["#Stop_The_Steal"], ["stop the steal"]),
        (
            "“stop the steal”",
            ["Stop the steal", "#StopTheSteal", "#stopthesteal", "stop the #steal"],
            ["steal the stop", "stop. Steal", "stop now steal", "stop", "steal"],
        ),
        ('"#JoeBiden wins"', ["#JoeBiden wins"], ["Joe Biden wins", "#JoeBiden loses"]),
        ("stop the steal", ["steal now, stop"], ["stop"]),
        ("vice-president", ["Vice President", "vice-presidents"], ["president of vice"]),
        ("immigra*", ["immigration", "Immigrants", "#ImmigrationReform"], ["immense", "migrant"]),
        ("ballot*", ["ballots", "#ballotharvesting"], ["ball", "balloon"]),
        ("*fraud*", ["#voterfraud", "defrauded", "Frauds"], ["frau", "@fraud"]),
        ("*hunter*", ["#whereshunter", "#hunterbiden"], ["hunt", "hunting"]),
        ("voti*", ["voting", "voting vote vote"], ["vat"]),
        ("#trump*", ["#Trump2020", "#trumpism"], ["trump", "#VoteTrump"]),
        ("cats OR dogs birds", ["cat", "bird dog"], ["dog", "bird"]),
        ("(cats OR dogs) AND birds", ["cat bird"], ["cat", "cat dog"]),
        ("cats NOT dogs -birds", ["cat"], ["cat dog", "cat bird", ""]),
        ("NOT (cats OR dogs)", ["bird", ""], ["dog"]),
        ("ORANGE OR NOTHING", ["oranges", "nothing"], ["hing"]),
        ("🌊 OR 选举", ["blue🌊", "美国选举日"], ["举选"]),
    ],
)
def test_what_a_query_finds(query, found, missed):
    assert matches(query, found + missed) == [True] * len(found) + [False] * len(missed)


def test_a_prefix_survives_a_stemmer_that_changes_letters():
    texts = ["Wählerschaft", "wählen", "Wale", "Straßenbau"]
    assert matches("wähl* OR straß*", texts, "de") == [True, True, False, True]


@pytest.mark.parametrize(
    ("query", "fault", "says"),
    [
        ("", "", "empty"),
        ("(cats OR dogs", "(", "never closed"),
        ("cats) dogs", ")", "never opened"),
        ('cats "big dogs', '"', "no partner"),
        ("cats OR", "OR", "missing after"),
        ("cats AND OR dogs", "OR", "missing before"),
        ("cats ()", ")", "missing before"),
        ("cats or dogs", "or", "capitals"),
        ("cats, dogs", "cats,", "Put OR"),
        ("cats lang:en", "lang:en", "has only"),
        ("cats OR the", "the", "cannot be searched"),
        ("the 2020", "the", "cannot be searched"),
        ('"not my president"', '"not my president"', "Write president, or #notmypresident"),
        ("covid-19", "covid-19", "Only covid"),
        ("a*", "a*", "more letters"),
        ("*gate", "*gate", "at the end"),
        ('"voter fr*"', '"voter fr*"', "outside quotes"),
        ('"Dr. Fauci"', '"Dr. Fauci"', "end of a sentence"),
        ("@ada OR @citizen", "@citizen", "listed politician"),
        ("cats \udcff", "\udcff", "not text"),
        pytest.param("NOT " * 900 + "cats", "NOT", "at most", id="deep"),
    ],
)
def test_a_bad_query_is_pointed_at(query, fault, says):
    with pytest.raises(QueryError, match=says) as caught:
        READER.read(query)
    assert query[caught.value.start : caught.value.end] == fault


def test_the_message_has_a_mark_under_the_fault():
    with pytest.raises(QueryError) as caught:
        READER.read("cats or dogs")
    assert str(caught.value).splitlines()[1:] == ["  cats or dogs", "       ^^"]


def test_any_text_is_read_or_refused():
    chance = random.Random(0)
    pieces = [*'()"“*#@-. \n', " OR ", " AND ", "NOT ", "cat", "the", "ada", "from:", "é", "7", "_"]
    read = []
    for _ in range(400):
        try:
            read.append(READER.read("".join(chance.choices(pieces, k=chance.randint(1, 6)))))
        except QueryError as error:
            assert 0 <= error.start <= error.end <= len(error.query)
    assert len(read) > 20
    assert READER.read("NOT " * 399 + "cats")


def test_many_queries_at_once_agree_with_regular_expressions():
    chance, words = random.Random(1), ["red", "reed", "redwood", "blue", "green", "grey"]
    texts = [" ".join(chance.choices(words, k=chance.randint(0, 6))) for _ in range(300)]

    def invented(depth):
        one, two = chance.sample(words, 2)
        if not depth:
            query, pattern = chance.choice(
                [
                    (one, rf"{one}\b"),
                    (f'"{one} {two}"', rf"{one} {two}\b"),
                    (f"{one[:3]}*", one[:3]),
                ]
            )
            return query, np.array([bool(re.search(rf"\b{pattern}", text)) for text in texts])
        (left, first), (right, second) = invented(depth - 1), invented(chance.randrange(depth))
        operator, expected = chance.choice(
            [("OR", first | second), ("AND", first & second), ("NOT", first & ~second)]
        )
        return f"({left} {operator} {right})", expected

    queries, expected = zip(*(invented(number % 4) for number in range(80)), strict=True)
    matcher = Matcher([*map(READER.read, queries)], READER.stemmer)
    assert np.array_equal(matcher(Analyzer().analyze(texts)), expected)


def test_matching_lets_go_of_the_tokens_at_once():
    """A search goes through gigabytes of them between two garbage collections."""
    held = weakref.ref(tokens := Analyzer().analyze(["Stop the steal"]))
    assert Matcher([READER.read("steal NOT base")], READER.stemmer)(tokens)[0].tolist() == [True]
    del tokens
    assert held() is None
