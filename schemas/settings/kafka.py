"""The `[kafka]` table."""

from .section import Section


class KafkaSettings(Section):
    """How the distributed runner reaches Kafka."""
