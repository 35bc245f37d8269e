"""The `[ideology]` table."""

from typing import Literal

from pydantic import Field

from .section import Section

Method = Literal["guided", "paper"]


class IdeologySettings(Section):
    """How politicians and citizens are placed."""

    method: Method = "guided"
    """`guided` ties the axis to the parties' order; `paper` is the published recipe."""
    min_terms: int = Field(5, ge=1)
    """Lexicon terms that a citizen needs to count in aggregates. The paper asks for 25."""
    min_links: int = Field(3, ge=1)
    """Politicians that a citizen must follow or repost for their network position to count."""
