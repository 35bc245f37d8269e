"""The `[topics]` table."""

from pydantic import Field

from .section import Section


class TopicSettings(Section):
    """How posts are given topics."""

    min_words: int = Field(default=3, ge=1)
    """A post with fewer distinct words, not counting stop words and names, gets no topic."""
    max_topics: int = Field(default=100, ge=8, le=2000)
    """How many discovered topics may be alive at once."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The seed of the sampler's random numbers."""
