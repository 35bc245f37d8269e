"""The `[topics]` table."""

from pydantic import Field

from .section import Section


class TopicSettings(Section):
    """How posts are given topics. Spans are counted in posts, so they suit a stream of any pace."""

    min_words: int = Field(default=3, ge=1)
    """A post with fewer distinct words, not counting stop words, gets no topic."""
    ignore: tuple[str, ...] = ()
    """Words to leave out of areas and stories."""
    min_posts: int = Field(default=12, ge=1, le=1000)
    """How many posts beyond the usual make a story; eight will do early in a stream. They must be
    by five people or more. With 1, every post is clustered, and each cluster is a story."""
    surge: float = Field(default=10, ge=3)
    """How many times its usual rate a word or phrase must reach to begin a story."""
    typicality: float = Field(default=0.12, ge=0, lt=1)
    """A story that an everyday word leads ends when fewer than this share of its posts have
    another word that is typical of it."""
    max_topics: int | None = Field(default=None, ge=1, le=3000)
    """How many stories may be alive: 1,000 by default, and 100 with `--method paper`. Beyond that,
    the quietest retire."""
    alpha: float = Field(default=1.0, gt=0, le=1e6)
    """In clustering: the concentration of the Dirichlet process. Higher values open more."""
    tightness: float = Field(default=0.48, ge=0, le=3)
    """In clustering: the evidence per word, in nats, that a post needs to join a cluster. Higher
    values give more and narrower ones."""
    half_life: int = Field(default=5000, ge=50)
    """In clustering: after this many further posts, a post draws others half as strongly."""
    merge_similarity: float = Field(default=0.4, gt=0, le=1)
    """In clustering: two merge when the cosine of their weighted word counts exceeds this."""
    beta: float = Field(default=1.5, ge=1e-6, le=1e6)
    """With `--method paper`: the Dirichlet prior on each topic's words."""
    sweeps: int = Field(default=100, ge=1)
    """With `--method paper`: how many Gibbs sweeps `fit` makes over the politicians' posts."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The seed of the random numbers in `fit` and in the paper's sampler."""

    @property
    def most_stories(self) -> int:
        return self.max_topics or 1000
