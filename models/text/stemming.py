"""From raw words to stems, many at a time."""

from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from ...schemas.arrays import Bools
from ...schemas.errors import SettingsError
from ...schemas.settings.text import TextSettings
from ..compiled.hashing import hash_strings
from ..compiled.strings import holding
from .languages import SNOWBALL, detectable, stop_words

_INVISIBLE = "[\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
_ELISIONS = {
    "en": r"'s$",
    "fr": r"^(?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|quoiqu)'",
    "it": r"^(?:[cdlmstv]|all|dall|dell|nell|sull|quest|quell|un)'",
    "ca": r"^[dlmnst]'",
}
_NAMES = {"english": "en", "french": "fr", "german": "de", "spanish": "es", "italian": "it"}
# Left over from reposts, doubly escaped text and clipped links, in any language.
_RESIDUE = frozenset({"rt", "qt", "amp", "http", "https", *"abcdefghijklmnopqrstuvwxyz"})


def frozen(settings: TextSettings) -> TextSettings:
    """The settings with their stop words spelt out, so that a later release cannot alter them."""
    given = (name.strip() for name in settings.language.lower().split(","))
    languages = [*dict.fromkeys(_NAMES.get(name, name) for name in given)]
    if len(languages) > 1 and (unknown := [name for name in languages if not detectable(name)]):
        raise SettingsError(
            f"Posts in {unknown[0]!r} cannot be told from others. Give it alone, or choose from: "
            f"{', '.join(filter(detectable, SNOWBALL))}."
        )
    words = settings.stop_words
    if words is None:
        words = tuple(
            f"{name}:{word}" if len(languages) > 1 else word
            for name in languages
            for word in stop_words(name)
        )
    return settings.model_copy(update={"language": ",".join(languages), "stop_words": words})


def by_language(settings: TextSettings) -> list[TextSettings]:
    """Frozen settings, as those of each of their languages alone."""
    listed = [word.rpartition(":") for word in settings.stop_words or ()]
    return [
        settings.model_copy(
            update={
                "language": name,
                "stop_words": tuple(word for only, _, word in listed if only in ("", name)),
                "detect_foreign": False,
            }
        )
        for name in settings.languages
    ]


class WordStemmer:
    def __init__(self, settings: TextSettings) -> None:
        self._stemmer = None if settings.language == "none" else _snowball(settings.language)
        self._elision = _ELISIONS.get(settings.language)
        dropped = pa.array([*_RESIDUE, *(settings.stop_words or ())], pa.string())
        self._stop_words = self.normalise(dropped)

    def normalise(self, words: pa.StringArray) -> pa.StringArray:
        """Each word in lower case and one Unicode form, without its elision."""
        unusual = pc.or_(pc.invert(pc.string_is_ascii(words)), holding(words, b"'"))
        folded = pc.replace_substring_regex(words.filter(unusual), _INVISIBLE, "")
        folded = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(folded, "NFKC")), "’", "'")
        if self._elision:
            folded = pc.replace_substring_regex(folded, self._elision, "", max_replacements=1)
        return pc.replace_with_mask(pc.ascii_lower(words), unusual, folded)

    def stem(self, words: pa.StringArray) -> pa.StringArray:
        """The stem of each normalised word; empty for stop words and numbers."""
        dropped = pc.or_(pc.is_in(words, self._stop_words), pc.utf8_is_digit(words))
        words = pc.if_else(dropped, "", words)
        if not self._stemmer:
            return words
        stems = self._stemmer.stemWords(words.view(pa.binary()).to_pylist())
        return pa.array(stems, pa.binary()).view(pa.string())

    def beginning_with(self, prefix: str) -> tuple[str, tuple[int, ...]]:
        """How stems begin whose words begin so, and the keys of those that stop short of that.

        The stem of `immigration` stops short of `immigra`. Two more letters find such stems.
        """
        start = self.normalise(pa.array([prefix]))[0].as_py()
        letters = ["", *ascii_lowercase]
        words = [f"{start}qqq", *(start + one + two for one in letters for two in letters)]
        padded, *stems = self.stem(pa.array(words)).to_pylist()
        start = padded.removesuffix("qqq")  # as the stemmer spells it, with no ending removed
        short = sorted({stem for stem in stems if stem and not stem.startswith(start)})
        return start, tuple(hash_strings(pa.array(short, pa.string())).tolist())

    def holding(self, stems: pa.StringArray, part: str) -> Bools:
        """Which stems' words hold this, if only with the ending that the stemmer cut off."""
        found = np.array(pc.match_substring(stems, part))
        for kept in range(max(len(part) - 4, 3), len(part)):
            if len(rows := np.flatnonzero(np.array(pc.ends_with(stems, part[:kept])))):
                words = pc.binary_join_element_wise(stems.take(rows), part[kept:], "")
                found[rows] |= np.array(pc.equal(self.stem(words), stems.take(rows)))
        return found


def _snowball(language: str) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language, 0)  # the analyzer has its own cache
    except (KeyError, UnicodeError):
        raise SettingsError(
            f"There is no stemmer for the language {language!r}. Use a code such as en, fr, de or "
            f"es, `none`, or one of: {', '.join(Stemmer.algorithms())}."
        ) from None
