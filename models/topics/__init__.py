"""Topics: seeded from labelled answers, and discovered by a Dirichlet process."""

from .fitting import fit_topics
from .sampler import Sampler, TopicTracker
from .seeded import SeededTopics
from .starter import starter_seeds
from .topic import UNASSIGNED, Assignments, Topic

__all__ = [
    "UNASSIGNED",
    "Assignments",
    "Sampler",
    "SeededTopics",
    "Topic",
    "TopicTracker",
    "fit_topics",
    "starter_seeds",
]
