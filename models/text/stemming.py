"""From raw words to stems, many at a time."""

import re
import unicodedata
from importlib.resources import files

import Stemmer

from ...schemas.errors import SettingsError
from ...schemas.settings.text import TextSettings

_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_ELISIONS = {
    "en": r"'s$",
    "fr": r"^(?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|quoiqu)'",
    "it": r"^(?:[cdlmstv]|all|dall|dell|nell|sull|quest|quell|un)'",
    "ca": r"^[dlmnst]'",
}
_NAMES = {"english": "en", "french": "fr", "german": "de", "spanish": "es", "italian": "it"}
# Left over from reposts, doubly escaped text and clipped links, in any language.
_RESIDUE = frozenset({"rt", "amp", "http", "https", *"abcdefghijklmnopqrstuvwxyz"})


def frozen(settings: TextSettings) -> TextSettings:
    """The settings with their stop words spelt out, so that a later release cannot alter them."""
    language = _NAMES.get(settings.language.lower(), settings.language.lower())
    stop_words = settings.stop_words
    if stop_words is None:
        listing = files(__package__) / "stop_words" / f"{language}.txt"
        stop_words = tuple(listing.read_text("utf-8").split()) if listing.is_file() else ()
    return settings.model_copy(update={"language": language, "stop_words": stop_words})


class WordStemmer:
    def __init__(self, settings: TextSettings) -> None:
        self._stemmer = None if settings.language == "none" else _snowball(settings.language)
        elision = _ELISIONS.get(settings.language)
        self._elision = re.compile(elision, re.MULTILINE) if elision else None
        self._stop_words = _RESIDUE.union(self.normalise("\n".join(settings.stop_words or ())))

    def normalise(self, lines: str) -> list[str]:
        """Each line's word in lower case and one Unicode form, without its elision."""
        lines = unicodedata.normalize("NFKC", _INVISIBLE.sub("", lines)).lower().replace("’", "'")
        return (self._elision.sub("", lines) if self._elision else lines).split("\n")

    def stem(self, words: list[str]) -> list[str]:
        """The stem of each normalised word; empty for stop words and numbers."""
        stop_words = self._stop_words
        words = ["" if word in stop_words or word.isdigit() else word for word in words]
        return self._stemmer.stemWords(words) if self._stemmer else words


def _snowball(language: str) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language, 0)  # the analyzer has its own cache
    except (KeyError, UnicodeError):
        raise SettingsError(
            f"There is no stemmer for the language {language!r}. Use a code such as en, fr, de or "
            f"es, `none`, or one of: {', '.join(Stemmer.algorithms())}."
        ) from None
