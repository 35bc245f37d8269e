"""The `[text]` table."""

from .section import Section


class TextSettings(Section):
    """How text becomes terms. A model freezes these, and its own are used when streaming."""

    language: str = "en"
    """A Snowball language (`en`, `fr`, `de`, `es`, ...), or `none` for text that is already
    stemmed. With several, as in `en,fr`, each post is stemmed in its own."""
    stop_words: tuple[str, ...] | None = None
    """Words to drop, in place of the built-in list for the language. `fr:car` is dropped from
    French posts only."""
    split_hashtags: bool = True
    """Also read `#GreenNewDeal` as `green new deal`."""
    keep_initials: bool = True
    """Do not cut a hashtag between two capitals that start a word, as in `#GAsen`."""
    detect_foreign: bool = True
    """Take no evidence of ideology from a post in another language."""

    @property
    def languages(self) -> list[str]:
        return self.language.split(",")
