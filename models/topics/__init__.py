"""Topics: seeded from labelled answers, and discovered by a Dirichlet process."""

from .fitting import fit_topics
from .seeded import SeededTopics
from .starter import starter_seeds
from .topic import UNASSIGNED, Assignments, Topic
from .tracker import TopicTracker

__all__ = [
    "UNASSIGNED",
    "Assignments",
    "SeededTopics",
    "Topic",
    "TopicTracker",
    "fit_topics",
    "starter_seeds",
]
