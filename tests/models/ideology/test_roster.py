from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hustings.models.ideology import summary
from hustings.models.ideology.roster import Roster
from hustings.schemas.errors import InputError


def test_a_name_matches_in_any_case_and_unicode_form():
    roster = Roster.listing([("Müller", "A"), ("Τσίπρας", "B"), ("ann", "B")])
    written = ["@MÜLLER", "Mu\u0308ller", "ΤΣΊΠΡΑΣ", "ANN", "Muller", None]
    assert roster.find(pa.chunked_array([written])).tolist() == [0, 0, 1, 2, -1, -1]


def test_two_spellings_of_a_name_are_one_politician():
    assert Roster.listing([("Éric", "A"), ("éric", "a.")]).authors == ["Éric"]
    with pytest.raises(InputError, match="two parties"):
        Roster.listing([("Éric", "A"), ("éric", "B")])


def parliament(**members):
    roster = Roster.listing(
        (f"{party}{number}", party) for party, size in members.items() for number in range(size)
    )
    roster = replace(roster, order={party: float(at) for at, party in enumerate(members)})
    return replace(roster, network=roster.party_position - 0.9)


def test_a_party_of_the_centre_has_no_side():
    roster = parliament(L=5, C=4, R=6)
    assert np.sign(summary.sides(roster, roster.network)).tolist() == [-1] * 5 + [0] * 4 + [1] * 6
    assert "100.0% outside the centre fall on" in summary.findings(roster, None)[0]


def test_a_party_at_an_end_has_a_side_however_large_it_is():
    roster = parliament(L=2, R=98)
    assert np.sign(summary.sides(roster, roster.network)).tolist() == [-1] * 2 + [1] * 98
