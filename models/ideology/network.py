"""Citizens' positions from their links to politicians: follows and reposts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...schemas.arrays import Array, Bools, Floats, Ints
from .scale import UNIT, in_units

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Network:
    """A citizen stands at the mean of their links' weights, drawn toward 0 while links are few.

    >>> network = Network(np.array([-1.0, 1.0, 2.0]), np.ones(3, bool), variance=1.0)
    >>> link_sum = network.evidence(np.array([1, 2])).sum(keepdims=True)
    >>> network.score(np.array([2]), link_sum)[0].tolist()
    [1.0]
    """

    weights: Floats  # per politician
    placed: Bools  # per politician: whether a link to them says anything
    variance: float  # of the weights of one citizen's links

    def evidence(self, politicians: Array) -> Ints:
        """What a link to each politician adds to `link_sum`. Count it only if they are `placed`."""
        return in_units(self.weights[politicians])

    def score(self, links: Array, link_sum: Array) -> tuple[Floats, Floats]:
        """Each citizen's position and its standard error; NaN without links."""
        precision = np.where(links > 0, links + self.variance, np.nan)
        return link_sum / UNIT / precision, np.sqrt(self.variance / precision)

    def place(self, links: "csr_array") -> tuple[Array, Floats, Floats]:
        """The links that count, position and error of each row of a people × politicians table."""
        counted = links @ (self.placed * 1.0)
        return counted, *self.score(counted, links @ self.evidence(np.arange(len(self.weights))))


@dataclass(frozen=True)
class NetworkAxis:
    """A further axis, as follows and reposts give it."""

    name: str
    network: Network
    positions: Floats  # per politician
