"""Text analysis: tokens, stop words and Snowball stems."""

from .analyzer import Analyzer
from .spellings import Spellings
from .tokens import Tokens

__all__ = ["Analyzer", "Spellings", "Tokens"]
