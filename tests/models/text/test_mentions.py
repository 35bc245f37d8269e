import numpy as np
import pyarrow as pa
import pytest
from hustings.models.ideology.roster import Roster
from hustings.models.text.mentions import MENTIONED, REPOSTED, Named

from tests.support import post, rows, score, tiny_model

ROSTER = Roster.listing([("ann", "A"), ("bo.bsky.social", "B"), ("cy@host.example", "C")])


@pytest.mark.parametrize(
    ("text", "reposted", "addressed"),
    [
        ("@Ann", -1, 0),
        (".@ann's bill, @bo.bsky.social", -1, 0),
        ("@stranger 🌊@bo.bsky.social.", -1, 1),
        ("thanks (@cy@host.example)", -1, 2),
        ("RT @ann: thanks @bo.bsky.social", 0, -1),
        ("RT @stranger: thanks @ann", -1, -1),
        ("SMART @ann", -1, 0),
        ("so wrong QT @stranger thanks @ann", -1, -1),
        ("@anna jo@ann example.org/@ann @ @", -1, -1),
        ("", -1, -1),
    ],
)
def test_accounts_are_read_from_the_text(text, reposted, addressed):
    texts = pa.array(["@ann", "RT", text, "x"])[1:]
    found = [Named.of(texts, ROSTER.find).first(kind, 3) for kind in (REPOSTED, MENTIONED)]
    assert np.array(found).T.tolist() == [
        [-1, -1],
        [reposted, addressed],
        [-1, -1],
    ]


def test_a_plain_post_has_an_audience_and_links_unless_a_field_says_otherwise(tmp_path):
    posts = [
        post(1, "ann", "@left_1 why?"),
        post(2, "bo", "RT @right_1: ask @left_1"),
        post(3, "cy", "ask @left_1") | {"repost_of": "stranger"},
        post(4, "di", "ask @left_1") | {"mentions": ["right_1"]},
    ]
    score(db := tmp_path / "db", posts, model=tiny_model(follows=True))
    parties = [row["party"] for row in rows(db, "FROM posts ORDER BY serial")]
    assert parties == ["Left", None, None, "Right"]
    assert sum(row["links"] for row in rows(db, "FROM citizens")) == 1
