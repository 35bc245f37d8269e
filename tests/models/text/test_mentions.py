import numpy as np
import pyarrow as pa
import pytest
from hustings.models.ideology.roster import Roster
from hustings.models.text.mentions import named_in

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
    assert np.array(named_in(texts, ROSTER.find)).T.tolist() == [
        [-1, -1],
        [reposted, addressed],
        [-1, -1],
    ]
