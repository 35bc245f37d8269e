"""The part that each Unicode character plays in a post."""

import itertools
import unicodedata
from functools import cache

import numpy as np

from ...schemas.arrays import Bytes

SPACE = 0
OTHER = 1  # separates words, but not n-grams
STOP = 2  # ends a sentence
SYMBOL = 3  # an emoji: a token by itself
IDEOGRAPH = 4  # likewise, as such scripts put no space between words
MARK = 5  # continues a word, but cannot start one
DIGIT = 6
LOWER = 7  # also letters that have no case
UPPER = 8

# The planes above hold only ideographs, tags and private characters.
CLASSIFIED = 0x20000

_BY_CATEGORY = {
    **dict.fromkeys(("Zs", "Zl", "Zp", "Cc"), SPACE),
    **dict.fromkeys(("Mn", "Mc", "Cf"), MARK),
    **dict.fromkeys(("Ll", "Lm", "Lo"), LOWER),
    **dict.fromkeys(("Lu", "Lt"), UPPER),
    "Nd": DIGIT,
    "So": SYMBOL,
}


@cache
def character_classes() -> Bytes:
    """The class of every code point below `CLASSIFIED`."""
    characters = np.arange(CLASSIFIED, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    categories = map(unicodedata.category, characters)
    classes = np.array(bytearray(map(_BY_CATEGORY.get, categories, itertools.repeat(OTHER))))
    signs = classes[:0x2190]  # ©, ° and ™ are symbols to Unicode, but say nothing
    signs[signs == SYMBOL] = OTHER
    classes[0x1F300:0x1FB00] = SYMBOL  # also emoji newer than this Python
    classes[0x1F3FB:0x1F400] = OTHER  # skin tones
    classes[0x3400:0x4DC0] = classes[0x4E00:0xA000] = classes[0xF900:0xFB00] = IDEOGRAPH
    classes[[ord(sign) for sign in ".!?:;\n…。！？|•"]] = STOP
    classes[[0x200B, 0xFFFC, 0xFFFD]] = SPACE
    return classes
