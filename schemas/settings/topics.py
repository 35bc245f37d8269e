"""The `[topics]` table."""

from pydantic import Field

from .section import Section


class TopicSettings(Section):
    """How posts are given topics. Spans are counted in posts, so they suit a stream of any pace."""

    min_words: int = Field(default=3, ge=1)
    """A post with fewer distinct words, not counting stop words and names, gets no topic."""
    ignore: tuple[str, ...] = ()
    """More words to leave out, such as the names of candidates who are not among the
    politicians."""
    min_posts: int = Field(default=20, ge=1)
    """How many recent posts a new story needs to become a topic. Early in a stream, fewer do.
    A topic retires when it has about a seventh as many."""
    max_topics: int = Field(default=100, ge=1, le=3000)
    """How many discovered topics may be alive. Beyond that, the quietest retire."""
    half_life: int = Field(default=5000, ge=50)
    """After this many further posts, a post counts half as much towards its topic being recent."""
    alpha: float = Field(default=1.0, gt=0, le=1e6)
    """The concentration of the Dirichlet process. Higher values open more topics."""
    tightness: float = Field(default=0.48, ge=0, le=3)
    """The evidence per word, in nats, that a post needs to join a discovered topic. Higher values
    give more and narrower topics."""
    typicality: float = Field(default=0.38, ge=0, lt=1)
    """To join a breaking story, a post needs this share of the evidence that the story's posts
    have on average. It keeps chatter out."""
    merge_similarity: float = Field(default=0.4, gt=0, le=1)
    """Two discovered topics merge when the cosine of their weighted word counts exceeds this."""
    beta: float = Field(default=1.5, ge=1e-6, le=1e6)
    """With `--method paper`: the Dirichlet prior on each topic's words."""
    sweeps: int = Field(default=100, ge=1)
    """With `--method paper`: how many Gibbs sweeps `fit` makes over the politicians' posts."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """The seed of the random numbers in `fit` and in the paper's sampler."""
