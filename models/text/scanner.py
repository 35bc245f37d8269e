"""Finds the words in UTF-8 bytes, and steps over links and handles."""

import itertools
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bytes, Indices, Ints, Keys
from ..compiled.hashing import hash_span
from ..compiled.kernels import bare, inline
from ..compiled.strings import string_buffers, substrings
from .tokens import BREAK, EMOJI, HASHTAG, PART

LONGEST_WORD = 120  # bytes; anything longer is not a word
LONGEST_ADDRESS = 256
LONGEST_ACRONYM = 4  # bytes; a hashtag as short as `#AfD` is one word, whatever its capitals

_HASH, _APOSTROPHE, _HYPHEN, _DOT, _SLASH, _COLON = b"#'-./:"
_AT, _UNDERSCORE, _PLUS, _BLANK, _W = b"@_+ w"
_ONE_LETTER_WORDS, _VOWELS = tuple(b"AI"), tuple(b"aeiou")
_CURLY_APOSTROPHE, _WIDE_AT = ord("’"), ord("＠")
_FIRST_FLAG_LETTER, _LAST_FLAG_LETTER = 0x1F1E6, 0x1F1FF

# The part that a character plays in a post.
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


class Spans(NamedTuple):
    """Where the raw words of each text lie in `data`."""

    data: Bytes
    offsets: Ints
    starts: Indices
    ends: Indices
    flags: Bytes
    breaks: Bytes  # per text: `BREAK` if a phrase ends after its last word

    def keys(self) -> Keys:
        keys = np.empty(len(self.starts), np.uint64)
        _hash_spans(self.data, self.starts, self.ends, keys)
        return keys

    def words(self, chosen: Indices) -> pa.StringArray:
        return substrings(self.data, self.starts, self.ends, chosen)


def scan(texts: pa.Array, split_hashtags: bool, keep_initials: bool) -> Spans:
    data, bounds = string_buffers(texts)
    most = int(bounds[-1] - bounds[0])  # no token is shorter than a byte
    offsets, breaks = np.zeros(len(texts) + 1, np.int64), np.empty(len(texts), np.uint8)
    starts, ends, flags = (
        np.empty(most, np.int32),
        np.empty(most, np.int32),
        np.empty(most, np.uint8),
    )
    rules = split_hashtags, keep_initials
    _scan(data, bounds, character_classes(), *rules, offsets, starts, ends, flags, breaks)
    found = offsets[-1]
    return Spans(data, offsets, starts[:found], ends[:found], flags[:found], breaks)


@inline
def _byte(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))  # unsigned, to skip the check for a negative index


@bare
def _character(data: Bytes, classes: Bytes, at: int) -> tuple[int, int, int]:
    """The code point that starts here, its class, and where the next one starts."""
    code, after = _byte(data, at), at + 1
    if code >= 0x80:
        more = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
        code &= 0x3F >> more
        for _ in range(more):
            code = code << 6 | _byte(data, after) & 0x3F
            after += 1
    if code < CLASSIFIED:
        return code, _byte(classes, code), after
    return code, IDEOGRAPH if code < 0x40000 else OTHER, after


@bare
def _word_end(data: Bytes, classes: Bytes, at: int, end: int, hashtag: bool) -> int:
    while at < end:
        code = _byte(data, at)
        if code < 0x80 and _byte(classes, code) >= MARK:
            at += 1
            continue
        if code == _BLANK:
            break
        code, kind, after = _character(data, classes, at)
        if hashtag:
            joins = code == _UNDERSCORE or kind == IDEOGRAPH
        else:
            joins = (
                (code == _APOSTROPHE or code == _CURLY_APOSTROPHE)  # noqa: SIM109
                and after < end
                and _character(data, classes, after)[1] >= LOWER
            )
        if kind < MARK and not joins:
            break
        at = after
    return at


@bare
def address_end(data: Bytes, classes: Bytes, at: int, end: int) -> int:
    """The end of a handle or host name, which may hold dots (`@ada.example.org`)."""
    while at < end:
        code, kind, after = _character(data, classes, at)
        inner = code in (_DOT, _HYPHEN, _PLUS, _AT)
        if inner and after < end and _character(data, classes, after)[1] >= DIGIT:
            kind = LOWER
        if kind < MARK and code != _UNDERSCORE:
            break
        at = after
    return at


@bare
def _link_end(data: Bytes, classes: Bytes, start: int, at: int, end: int) -> int:
    """The end of the link that the word from `start` to `at` begins; `at` if it begins none."""
    if _byte(data, at) == _COLON:
        is_link = at + 2 < end and _byte(data, at + 1) == _SLASH and _byte(data, at + 2) == _SLASH
    else:
        after, dots = address_end(data, classes, at, min(end, at + LONGEST_ADDRESS)), 0
        for byte in data[at:after]:
            if byte == _AT:
                return after
            dots += byte == _DOT
        www = (
            at - start == 3 and data[start] | 32 == data[start + 1] | 32 == data[at - 1] | 32 == _W
        )
        has_path = (
            after < end and data[after] == _SLASH and _byte(classes, data[after - 1]) >= LOWER
        )
        is_host = dots > 1 and classes[data[after - 1]] == classes[data[after - 2]] == LOWER
        is_link = dots > 0 and after > at + 2 and (www or has_path or is_host)
    while is_link and at < end:
        code, kind, after = _character(data, classes, at)
        if code <= _BLANK or (code >= 0x80 and kind < MARK):
            break
        at = after
    return at


@bare
def _part_end(data: Bytes, classes: Bytes, at: int, end: int, keep_initials: bool) -> int:
    """The end of one word inside a hashtag: `Stop|TTIP|Now|2027`."""
    first, last, at = _character(data, classes, at)
    # In `GAsen` either capital may end the first word. In `IVoted` it is likely the first.
    if keep_initials and last == UPPER and at < end:
        _, second, after = _character(data, classes, at)
        if second == UPPER and after < end:
            third, kind, _ = _character(data, classes, after)
            if kind == LOWER and not (first in _ONE_LETTER_WORDS and third in _VOWELS):
                at = after
    while at < end:
        _, kind, after = _character(data, classes, at)
        if kind != MARK:
            if kind < MARK or last < MARK or (kind == DIGIT) != (last == DIGIT):
                break
            if kind == UPPER and (
                last == LOWER or (after < end and _character(data, classes, after)[1] == LOWER)
            ):
                break
            last = kind
        at = after
    return at


@bare
def _scan(
    data: Bytes,
    bounds: Indices,
    classes: Bytes,
    split_hashtags: bool,
    keep_initials: bool,
    offsets: Ints,
    starts: Indices,
    ends: Indices,
    flags: Bytes,
    breaks: Bytes,
) -> None:
    found = 0
    for post in range(len(bounds) - 1):
        at, end = int(np.int64(bounds[post])), int(np.int64(bounds[post + 1]))
        pending = 0
        while at < end:
            start, flag = at, 0
            code, kind, at = _character(data, classes, at)
            if kind >= DIGIT:
                at = _word_end(data, classes, at, end, False)
                following = _byte(data, at) if at + 1 < end else 0
                if following in (_COLON, _DOT, _AT, _UNDERSCORE, _HYPHEN, _PLUS):
                    word_end, at = at, _link_end(data, classes, start, at, end)
                    if at > word_end:
                        pending = BREAK
                        continue
            elif code == _HASH:
                start, flag = at, HASHTAG
                at = _word_end(data, classes, at, end, True)
            elif kind == SYMBOL:
                flag = EMOJI
                is_flag = _FIRST_FLAG_LETTER <= code <= _LAST_FLAG_LETTER and at < end
                if is_flag and (
                    _FIRST_FLAG_LETTER <= _character(data, classes, at)[0] <= _LAST_FLAG_LETTER
                ):
                    at += 4
            elif kind != IDEOGRAPH:
                if code in (_AT, _WIDE_AT):
                    at, pending = address_end(data, classes, at, end), BREAK
                elif kind == STOP:
                    pending = BREAK
                continue
            if not 0 < at - start <= LONGEST_WORD:
                continue
            starts[found], ends[found], flags[found] = start, at, flag | pending
            found += 1
            pending = 0
            if flag == HASHTAG and split_hashtags and at - start > LONGEST_ACRONYM:
                part, flag = start, PART | BREAK
                while part < at:
                    part_end = _part_end(data, classes, part, at, keep_initials)
                    if part_end - part < at - start and data[part] != _UNDERSCORE:
                        starts[found], ends[found], flags[found] = part, part_end, flag
                        found += 1
                        flag = PART
                    part = part_end
        offsets[post + 1], breaks[post] = found, pending


@bare
def _hash_spans(data: Bytes, starts: Indices, ends: Indices, keys: Keys) -> None:
    for span in range(len(keys)):
        keys[span] = hash_span(data, starts[span], ends[span])
