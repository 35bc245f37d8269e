"""Positions from links to politicians: follows and reposts."""

from dataclasses import dataclass

import numpy as np

from ...schemas.arrays import Array, Bools, Floats, Ints
from .scale import UNIT, Scale


@dataclass(frozen=True)
class Network:
    weights: Floats
    placed: Bools
    scale: Scale
    prior: float

    def evidence(self, politicians: Array) -> Ints:
        """What a link to each politician adds to `link_sum`. Count it only if they are `placed`."""
        return np.rint(self.weights[politicians] * UNIT).astype(np.int64)

    def score(self, links: Array, link_sum: Array) -> tuple[Floats, Floats]:
        position, information = self.scale.maximise(links * 1.0, link_sum / UNIT, self.prior)
        error = (information + self.prior) ** -0.5
        position[links == 0] = error[links == 0] = np.nan
        return position, error
