"""Which language a post is in, by its stop words, its script and its source's mark.

Each word votes for the languages whose stop word it is, so a set of languages is a set of bits.
A post is foreign only if another language wins by a margin: one with no votes is the model's own.
"""

from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import stopwordsiso

from ...schemas.arrays import Array, Indices, Ints, Keys
from ..compiled.hashing import KeyTable, hash_strings
from ..compiled.kernels import bare
from .tokens import FOREIGN, Tokens

SNOWBALL = {
    **{"ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german"},
    **{"el": "greek", "en": "english", "eo": "esperanto", "es": "spanish", "et": "estonian"},
    **{"eu": "basque", "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish"},
    **{"hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian"},
    **{"lt": "lithuanian", "ne": "nepali", "nl": "dutch", "no": "norwegian", "pl": "polish"},
    **{"pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian", "st": "sesotho"},
    **{"sv": "swedish", "ta": "tamil", "tr": "turkish", "yi": "yiddish"},
}
_CODES = {name: code for code, name in SNOWBALL.items()} | {"nb": "no", "nn": "no", "in": "id"}

LONGEST_STOP_WORD = 5  # the library's longer ones include "government" and "right"

# Votes. Two stop words make a post foreign; so does a mark, or a word in another script.
WORD, SCRIPT, OTHER_MARK, OWN_MARK, MARGIN = 2, 3, 3, 1, 3
_UNLISTED = len(SNOWBALL)  # the bit of all languages that have no list
_OTHER_SCRIPT = np.uint64(2 << _UNLISTED)
_LANGUAGES = _OTHER_SCRIPT - np.uint64(1)
_WHICH_WORD = ~(_OTHER_SCRIPT | _LANGUAGES)  # the spare bits hold part of the word's key
_SCRIPTS = ("Greek", "Cyrillic", "Armenian", "Arabic", "Devanagari")
_CHATTER = {"gonna", "wanna", "gotta", "lol", "lmao", "omg", "wow", "yeah", "y'all", "guy", "guys"}


def language_code(name: str) -> str:
    """
    >>> language_code("pt-BR"), language_code("Dutch")
    ('pt', 'nl')
    """
    name = name.strip().lower().replace("_", "-").partition("-")[0]
    return _CODES.get(name, name)


def stop_words(language: str) -> list[str]:
    """The words that the language drops by default."""
    code = language_code(language)
    listing = files(__package__) / "stop_words" / f"{code}.txt"
    if listing.is_file():
        return listing.read_text("utf-8").split()
    words = stopwordsiso.stopwords(code)
    return sorted(word for word in words if len(word) <= LONGEST_STOP_WORD and word.isalpha())


@cache
def fillers(languages: str) -> frozenset[str]:
    """Words that carry a side or a tone, and so are no stop words, but name no subject.

    >>> {"just", "gonna", "toujours"} <= fillers("en,fr")
    True
    """
    return frozenset(stopwordsiso.stopwords([*map(language_code, languages.split(","))]) | _CHATTER)


def detectable(language: str) -> bool:
    code = language_code(language)
    return code in SNOWBALL and bool(stopwordsiso.has_lang(code))


def likeliest_language(tokens: Tokens) -> str:
    """Of posts that were read in the wrong language, and so still have their stop words."""
    uses = np.bincount(tokens.stems, minlength=len(tokens.words))

    def found(code: str) -> int:
        listed = pc.is_in(tokens.words, pa.array(stop_words(code), pa.string()))
        return int(uses[np.asarray(listed)].sum())

    return max(SNOWBALL, key=found)


def _common_words(code: str) -> set[str]:
    """The library's English has every country's domain, so its two-letter words are left out."""
    shortest = 3 if code == "en" else 2
    listed = {word for word in stopwordsiso.stopwords(code) if len(word.encode()) >= shortest}
    return listed | {word for word in stop_words(code) if len(word.encode()) > 1}


@cache
def detector(language: str, detect_foreign: bool) -> "Detector | None":
    """`None` where there is nothing to tell apart, or no way to."""
    own = [*map(language_code, language.split(","))]
    wanted = detect_foreign or len(own) > 1
    return Detector(own, detect_foreign) if wanted and all(map(detectable, own)) else None


class Detector:
    """Tells the `own` languages from each other, and if asked from all the rest."""

    def __init__(self, own: list[str], detect_foreign: bool) -> None:
        self._own, self._margin = own, MARGIN if detect_foreign else 2**40
        self._codes = own + [code for code in SNOWBALL if code not in own]
        self._others = np.uint64((2 << _UNLISTED) - (1 << len(own)))
        votes: dict[str, int] = {}
        for bit, code in enumerate(self._codes):
            for word in _common_words(code):
                votes[word] = votes.get(word, 0) | 1 << bit
        self._words = KeyTable(len(votes))
        self._words.add(hash_strings(pa.array(list(votes), pa.string())))
        self._votes = np.array([*votes.values(), 0], np.uint64)

        letters = pa.array([" ".join(word for code in self._own for word in stop_words(code))])
        scripts = [rf"\p{{{script}}}" for script in _SCRIPTS]
        used = [
            script for script in scripts if pc.match_substring_regex(letters, script)[0].as_py()
        ]
        self._other_script = rf"[^\P{{L}}\p{{Latin}}\p{{Common}}{''.join(used)}]"
        self._has_accents = not letters[0].as_py().isascii()

    def votes(self, written: pa.StringArray, normalised: pa.StringArray) -> Keys:
        """The languages that each word speaks for."""
        keys = hash_strings(normalised)
        votes: Keys = self._votes[self._words.find(keys)]
        # In capitals it may be an abbreviation, such as a state's.
        short = pc.less_equal(pc.binary_length(written), 3)
        votes[np.asarray(pc.and_(short, pc.ascii_is_upper(written)))] &= ~self._others
        rows = np.flatnonzero(pc.invert(pc.string_is_ascii(normalised)))
        unusual = normalised.take(rows)
        if not self._has_accents:  # then an accent speaks for any other language
            votes[rows[np.asarray(pc.match_substring_regex(unusual, r"[ß-öø-ɏ]"))]] |= self._others
        strange = rows[np.asarray(pc.match_substring_regex(unusual, self._other_script))]
        votes[strange] |= self._others | _OTHER_SCRIPT
        votes |= (keys & _WHICH_WORD) * (votes != 0)
        return votes

    def detect(
        self, offsets: Ints, pieces: Indices, votes: Keys, marks: pa.ChunkedArray | None
    ) -> Array:
        """`Tokens.languages`, for posts that are runs of pieces, given each piece's votes."""
        languages = np.empty(len(offsets) - 1, np.int8)
        tally = np.zeros(64, np.int64)
        marked = self._marked(marks, len(languages))
        _elect(offsets, pieces, votes, marked, len(self._own), self._margin, tally, languages)
        return languages

    def _marked(self, marks: pa.ChunkedArray | None, posts: int) -> Array:
        """The bit of the language that each post is marked as, or -1."""
        if marks is None or marks.null_count == posts:
            return np.full(posts, -1, np.int8)
        distinct = marks.unique()
        bits = np.array([self._bit(language_code(m or "")) for m in distinct.to_pylist()], np.int8)
        return np.asarray(bits[pc.index_in(marks, distinct)])

    def _bit(self, code: str) -> int:
        if code in self._codes:
            return self._codes.index(code)
        return _UNLISTED if len(code) == 2 else -1  # "und" and its like name no language


@bare
def _elect(
    offsets: Ints,
    pieces: Indices,
    votes: Keys,
    marks: Array,
    own: int,
    margin: int,
    tally: Ints,
    languages: Array,
) -> None:
    one = np.uint64(1)
    for post in range(len(languages)):
        start, end, mark = np.uint64(offsets[post]), np.uint64(offsets[post + 1]), marks[post]
        # Most posts are plainly in the first language, and need no count for each of the others.
        lead = 0
        for at in range(start, end):
            vote = votes[np.uint32(pieces[at])]
            lead += SCRIPT * ((vote & one == 0) & (vote != 0)) - WORD * (vote & _LANGUAGES == one)
        languages[post] = 0
        if mark <= 0 and lead < (margin if own == 1 else 1):
            continue
        tally[:] = 0
        if mark >= 0:
            tally[mark] = OWN_MARK if mark < own else OTHER_MARK
        last = np.uint64(0)
        for at in range(start, end):
            vote = votes[np.uint32(pieces[at])]
            if vote and vote != last:  # "ha ha ha" is one vote
                last = vote
                weight = SCRIPT if vote & _OTHER_SCRIPT else WORD
                for bit in range(_UNLISTED + 1):
                    tally[bit] += weight * np.int64(vote >> np.uint64(bit) & one)
        best = rival = 0
        for bit in range(_UNLISTED + 1):
            if bit >= own:
                rival = max(rival, tally[bit])
            elif tally[bit] > tally[best]:
                best = bit
        languages[post] = FOREIGN if rival >= tally[best] + margin else best
