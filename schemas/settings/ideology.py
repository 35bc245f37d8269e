"""The `[ideology]` table."""

from typing import Literal, NamedTuple

from pydantic import Field

from .section import Section

Method = Literal["guided", "paper"]
Length = Literal[1, 2, 3]


class Recipe(NamedTuple):
    """The settings whose defaults depend on the method."""

    ngrams: tuple[int, ...]
    min_politician_share: float
    min_lexicon_share: float


RECIPES = {"guided": Recipe((1, 2), 0.005, 0.0), "paper": Recipe((2,), 0.05, 0.05)}


class IdeologySettings(Section):
    """How politicians and citizens are placed. A filtered politician is still scored."""

    method: Method = "guided"
    """`guided` ties the axis to the parties' order; `paper` is the published recipe."""
    ngrams: tuple[Length, ...] | None = Field(None, min_length=1)
    """The lengths of terms, in words: `[1, 2]` when guided, `[2]` in the paper."""
    min_politician_share: float | None = Field(None, ge=0, le=1)
    """β, the share of politicians who must use a term: 0.005 when guided, 0.05 in the paper."""
    min_lexicon_share: float | None = Field(None, ge=0, le=1)
    """Lexicon terms per word that a politician needs to shape the axis: 0 when guided, 0.05 in
    the paper."""
    min_party_size: int = Field(1, ge=1)
    """Members that a party needs, after the other filters, to shape the axis. The paper asks for
    3."""
    min_followers: int = Field(3, ge=1)
    """Followers that a politician needs to shape the network's axis. The paper asks for 25."""
    min_agreement: float = Field(0.7, ge=0, le=1)
    """A fit is refused if it puts fewer pairs of politicians than this in their parties' order.
    Chance is 0.5."""
    network_share: float = Field(0.86, ge=0, le=1)
    """λ, the network's share of the blend. `hustings validate` finds the best one for your data."""
    min_terms: int = Field(15, ge=1)
    """Lexicon terms that a citizen needs to count in aggregates; a typical post holds about this
    many. The paper asks for 25."""
    min_links: int = Field(3, ge=1)
    """Politicians that a citizen must follow or repost to count in aggregates, if they lack
    `min_terms` terms."""

    frozen: bool = False
    """Keep one lexicon for good, instead of renewing it. A database stays frozen once it is."""
    edition_minutes: float = Field(30, gt=0)
    """How often a live run renews its lexicon, if a thousand posts have come."""

    @property
    def recipe(self) -> Recipe:
        given = self.model_dump(include=set(Recipe._fields), exclude_none=True)
        return RECIPES[self.method]._replace(**given)
