"""The `[text]` table."""

from .section import Section


class TextSettings(Section):
    """How text becomes terms. A model freezes these, and its own are used when streaming."""

    language: str = "en"
    """A Snowball language (`en`, `fr`, `de`, `es`, ...), or `none` for text that is already
    stemmed."""
    stop_words: tuple[str, ...] | None = None
    """Words to drop, in place of the built-in list for the language."""
    split_hashtags: bool = True
    """Also read `#GreenNewDeal` as `green new deal`."""
