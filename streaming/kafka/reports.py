"""The scorer's report. It leaves one with each offset that it commits to its group.

Text agents check themselves against it, and `hustings status` reads it from any machine.
"""

import hashlib

import msgspec

from ...schemas.settings.kafka import KafkaSettings
from .cluster import Cluster


class Setup(msgspec.Struct, frozen=True):
    """Fingerprints of all that shapes a terms batch. None of them is a secret."""

    format: int
    model: str
    text: str
    identities: str
    key: str
    input: str
    posts: str


class Report(msgspec.Struct):
    setup: Setup
    made_at: float
    covered: int  # the sum of the offsets of `posts` that the database has reached
    lag_seconds: float
    outcomes: dict[str, int]  # records, over the database's life
    gaps: int


def scorer_group(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.scorer"


def text_group(settings: KafkaSettings, setup: Setup) -> str:
    """With another model or key it is another group, which reads `posts` from the start."""
    digest = hashlib.blake2b(f"{setup.model} {setup.text} {setup.key}".encode(), digest_size=4)
    return f"{settings.prefix}.text.{digest.hexdigest()}"


def last_report(cluster: Cluster) -> Report | None:
    _, note = cluster.committed(scorer_group(cluster.settings), "terms").get(0, (0, ""))
    try:
        return msgspec.json.decode(note, type=Report)
    except msgspec.DecodeError:  # no scorer yet, or its offsets were reset by hand
        return None
