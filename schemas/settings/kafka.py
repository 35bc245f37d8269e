"""The `[kafka]` table."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from .section import File, Section

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+]):(\d{1,5})")


class KafkaSettings(Section):
    """How Hustings reaches Kafka. Secrets come only from the environment."""

    servers: tuple[str, ...] = ()
    """Brokers to ask first, each as `host:port`. `--kafka` takes its place."""
    prefix: TopicName = "hustings"
    """The start of every topic and group name, as in `hustings.posts`. Each database needs its
    own."""
    posts_topic: TopicName | None = None
    """Read posts from this topic, instead of `PREFIX.posts`. It must exist."""
    partitions: int = Field(default=6, ge=1)
    """How many partitions `posts` gets if Hustings creates it; at most this many text agents
    have work."""
    replicas: int | None = Field(default=None, ge=1)
    """Copies of each topic that Hustings creates; by default as the cluster says."""
    retention_hours: float = Field(default=168, gt=0, le=1_000_000)
    """How long the topics that Hustings creates keep their records. Kafka takes up to a
    24th longer, and a few minutes, to drop them."""
    scores: bool = True
    """Write each post's result to the `scores` topic."""
    gather_seconds: float = Field(default=0.05, ge=0.001, le=5)
    """How long a text agent lets posts gather into one batch."""
    connect_seconds: float = Field(default=10, gt=0, le=3600)
    """How long to try to reach Kafka at the start. Later outages are waited out."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    """Log in as `HUSTINGS_KAFKA_USERNAME`, with `HUSTINGS_KAFKA_PASSWORD`."""
    tls: bool | None = None
    """Encrypt, and verify the brokers. On by default if a login or a certificate is set."""
    ca_file: File | None = None
    """Trust this authority (PEM), instead of the system's."""
    cert_file: File | None = None
    """A client certificate (PEM)."""
    key_file: File | None = None
    """Its key, if in a separate file. `HUSTINGS_KAFKA_KEY_PASSWORD` unlocks it."""

    @field_validator("servers", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @field_validator("servers")
    @classmethod
    def _addresses(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        for server in servers:
            if not (match := _ADDRESS.fullmatch(server)) or not 0 < int(match[1]) < 65536:
                raise ValueError("write each broker as host:port, such as localhost:9092")
        return servers

    @property
    def encrypted(self) -> bool:
        implied = bool(self.sasl_mechanism or self.ca_file or self.cert_file)
        return implied if self.tls is None else self.tls

    def topic(self, name: str) -> str:
        """The full name of a topic.

        >>> KafkaSettings(prefix="vote").topic("scores")
        'vote.scores'
        """
        return (name == "posts" and self.posts_topic) or f"{self.prefix}.{name}"
