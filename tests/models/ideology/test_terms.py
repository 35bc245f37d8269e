from collections import Counter

import numpy as np
from hustings.models.ideology.counting import Corpus
from hustings.models.ideology.terms import Vocabulary
from hustings.models.text import Analyzer
from hypothesis import given
from hypothesis import strategies as st

SENTENCES = st.lists(st.sampled_from(["tax", "war", "job", "oil", "vote"]), max_size=6)
POSTS = st.lists(st.lists(SENTENCES, max_size=3), min_size=1, max_size=5)


def counted(texts, lengths, once, min_authors=1):
    corpus = Corpus(Analyzer().analyze(texts), np.arange(len(texts)), len(texts))
    keys, terms, _ = corpus.shared_terms(lengths, min_authors)
    by_post, _ = corpus.count(Vocabulary(keys, max(lengths), once))
    return [{t: n for t, n in zip(terms, row, strict=True) if n} for row in by_post.toarray()]


@given(POSTS, st.sets(st.integers(1, 3), min_size=1), st.booleans(), st.integers(1, 2))
def test_counts_equal_those_of_a_plain_loop(posts, lengths, once, min_authors):
    runs = [
        Counter(
            " ".join(words[at : at + length])
            for words in post
            for length in lengths
            for at in range(len(words) - length + 1)
        )
        for post in posts
    ]
    users = Counter(term for post in runs for term in post)
    expected = [
        {term: 1 if once else n for term, n in post.items() if users[term] >= min_authors}
        for post in runs
    ]
    texts = [". ".join(map(" ".join, post)) for post in posts]
    assert counted(texts, sorted(lengths), once, min_authors) == expected


def test_reposted_words_count_and_quoted_words_do_not():
    texts = ["RT @ann war tax", "oil QT @ann war tax"]
    assert counted(texts, [1, 2], True) == [{"war": 1, "tax": 1, "war tax": 1}, {"oil": 1}]


def test_a_hashtag_counts_whole_and_in_parts():
    assert counted(["#OilTax"], [1, 2], True) == [{"oiltax": 1, "oil": 1, "tax": 1, "oil tax": 1}]
