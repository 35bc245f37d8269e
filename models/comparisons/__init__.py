"""Statistics that compare corpora: what they talk about, and in which words.

Stier, Bleier, Lietz and Strohmaier (2018), "Election Campaigning on Social Media".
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
