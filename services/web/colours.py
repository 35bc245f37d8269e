"""The parties' colours."""

from collections.abc import Mapping, Sequence

from ...schemas.errors import SettingsError

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
LEFT, RIGHT = "#0072b2", "#d55e00"
BETWEEN = ("#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def party_colours(parties: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """For parties from left to right.

    >>> party_colours(["Lab", "LD", "Con"], {"Lab": "#e4003b"})
    ['#e4003b', '#009e73', '#d55e00']
    """
    if parties and (unknown := sorted(chosen.keys() - set(parties))):
        raise SettingsError(
            f"server.party_colours names {unknown[0]!r}, which is not a party on the scale. "
            f"Choose from: {', '.join(parties)}."
        )
    usual = [LEFT, *(BETWEEN[at % len(BETWEEN)] for at in range(len(parties) - 2)), RIGHT]
    return [chosen.get(party, colour) for party, colour in zip(parties, usual, strict=False)]
