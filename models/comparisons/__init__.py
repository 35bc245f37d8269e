"""Statistics that compare corpora: what they talk about, and in which words.

They follow "Election campaigning on social media", doi:10.1080/10584609.2017.1334728.
"""

from .balance import balancing_weights
from .keywords import keyness
from .ranks import Correlation, spearman
from .regression import Coefficient, Regression, regress
from .similarity import cosines

__all__ = [
    "Coefficient",
    "Correlation",
    "Regression",
    "balancing_weights",
    "cosines",
    "keyness",
    "regress",
    "spearman",
]
