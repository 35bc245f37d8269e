"""What a fit asks of the parties, whether it goes by words or by follows."""

import numpy as np

from ...schemas.arrays import Array, Bools, Floats
from ...schemas.errors import FitError
from ...schemas.settings.ideology import IdeologySettings
from .order import agreement


def large_parties(party: Array, counted: Bools, size: int) -> Bools:
    """Whether each politician's party has that many counted members."""
    _, numbers = np.unique(party, return_inverse=True)
    large: Bools = np.bincount(numbers, counted)[numbers] >= size
    return large


def require_separation(
    evidence: str, positions: Floats, parties: Floats, settings: IdeologySettings, remedy: str
) -> None:
    found = agreement(positions, parties)
    if found < settings.min_agreement:
        raise FitError(
            f"The politicians' {evidence} do not separate the parties: {found:.0%} of pairs fall "
            f"in their parties' order, where chance is 50% and ideology.min_agreement is "
            f"{settings.min_agreement:.0%}. {remedy}"
        )
