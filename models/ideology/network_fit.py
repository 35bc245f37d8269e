"""Scale a follower network.

Correspondence analysis approximates the latent-space model of Barberá (2015), "Birds of the Same
Feather Tweet Together", Political Analysis 23(1), as in Barberá et al. (2015), "Tweeting From
Left to Right", Psychological Science 26(10).
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...schemas.arrays import Array, Bools, Floats
from ...schemas.errors import FitError
from ...schemas.settings.ideology import IdeologySettings
from .network import Network
from .order import agreement, divide, large_parties, require_separation
from .wordfish import correspondence, standardise, stretches, within_reach

DIMENSIONS = 4  # left and right may come after language, region or chamber
LEAST_VARIANCE = 0.01


@dataclass(frozen=True)
class NetworkFit:
    network: Network
    positions: Floats  # per politician; NaN without followers
    se: Floats


def link_table(followers: Array, politicians: Array, shape: tuple[int, int]) -> csr_array:
    """Followers × politicians, with 1 for a link however often it is listed."""
    links = csr_array((np.ones(len(followers), np.bool_), (followers, politicians)), shape)
    return links.astype(np.float64)


def fit_network(
    links: csr_array,
    party: Array,
    party_position: Floats,
    settings: IdeologySettings,
    rank: int = 0,
) -> NetworkFit:
    """By the paper's method, `rank` picks a later dimension."""
    core = links.sum(axis=0) >= settings.min_followers
    core &= large_parties(party, core, settings.min_party_size)
    # Someone with a single link says nothing about who is close to whom.
    links = links[links @ (core * 1.0) >= 2]
    core &= links.sum(axis=0) > 0
    ordered = ~np.isnan(party_position)
    if len(np.unique(party_position[core & ordered] if ordered.any() else party[core])) < 2:
        raise FitError(
            f"There are too few follows to fit: {links.shape[0]} people follow two or more "
            "politicians, and those must include two parties of --order. Give more follows."
        )
    guided = settings.method != "paper"
    dimensions = correspondence(csr_array(links[:, core].T), DIMENSIONS)
    parties = party_position[core]
    axis = _blended(dimensions, parties) if guided else _strongest(dimensions, parties, rank)

    # Followers stand at the mean of whom they follow, and politicians at their followers' mean.
    # Each averaging shrinks the axis by the same factor, which is undone.
    degrees, followers = links[:, core].sum(axis=1), links.sum(axis=0)
    means = links[:, core] @ axis / degrees
    shrinkage = max(np.sqrt(degrees @ means**2 / degrees.sum()), 1e-9)
    audience = means / shrinkage
    placed = followers > 0
    positions = _over(links.T @ audience, followers, placed) / shrinkage
    remedy = "Check the parties and --order, or give more follows."
    require_separation("followers", positions, party_position, settings, remedy)

    zero, left = positions[placed].mean(), 1 / max(positions[placed].std(), 1e-9)
    right = left
    if guided:
        ordered &= placed
        meeting = divide(positions[ordered], standardise(party_position[ordered]))
        zero = within_reach(meeting, positions[placed])
        left, right = stretches(positions[placed] - zero)

    def scaled(values: Floats) -> Floats:
        moved: Floats = (values - zero) * np.where(values < zero, left, right)
        return moved

    weights = np.where(placed, scaled(positions / shrinkage), 0.0)
    network = Network(weights, placed, _variance_within_rows(links, weights))
    noise = _variance_within_rows(csr_array(links.T)[placed], scaled(audience / shrinkage))
    se = np.sqrt(_over(np.full(len(placed), noise), followers, placed))
    return NetworkFit(network, scaled(positions), se)


def _blended(dimensions: Floats, parties: Floats) -> Floats:
    """The mix of the strongest dimensions that comes closest to the parties' positions.

    Any one of them may be a single party against the rest, as the far right often is.
    """
    known = ~np.isnan(parties)
    centred = dimensions[known] - dimensions[known].mean(axis=0)
    mix = np.linalg.lstsq(centred, parties[known] - parties[known].mean())[0]
    axis: Floats = dimensions @ mix / max(np.linalg.norm(mix), 1e-9)
    return axis


def _strongest(dimensions: Floats, parties: Floats, rank: int) -> Floats:
    """The first dimension that orders the parties about as well as any, and then the others."""
    merits = np.array([agreement(dimension, parties) - 0.5 for dimension in dimensions.T])
    chosen = np.argmax(np.abs(merits) >= 0.9 * np.abs(merits).max())
    chosen = [chosen, *np.delete(np.arange(DIMENSIONS), chosen)][rank]
    axis: Floats = dimensions[:, chosen] * (-1 if merits[chosen] < 0 else 1)
    return axis


def _over(totals: Floats, counts: Floats, known: Bools) -> Floats:
    return totals / np.where(known, counts, np.nan)


def _variance_within_rows(links: csr_array, values: Floats) -> float:
    sizes, sums = links.sum(axis=1), links @ values
    squares = (links @ values**2 - sums**2 / sizes).sum()
    return max(float(squares / max((sizes - 1).sum(), 1)), LEAST_VARIANCE)
