"""Topics, offsets and groups, through kafka-python's admin client."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, KafkaAdminClient, OffsetSpec

from ...schemas.errors import BrokerError
from ...schemas.settings.kafka import KafkaSettings
from .connection import client_options, unreachable

TOPICS = ("posts", "terms", "scores", "rejects", "alerts")
USUAL_MESSAGE_BYTES = 1_048_588  # what a broker allows by default
LARGEST_MESSAGE_BYTES = 8_000_000
FRAMING_BYTES = 1_000  # ample for a batch's headers and one key
RETRY_SECONDS = 0.1
READ_COMMITTED = 1


class UnreachableError(BrokerError):
    """Kafka does not answer, which may pass."""


class Topic(NamedTuple):
    name: str
    id: str  # changes if the topic is deleted and made again
    partitions: int


class Cluster:
    """Its methods take a topic's short name, such as `posts`."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        patience_ms = int(settings.connect_seconds * 1000)
        try:
            self._admin = KafkaAdminClient(
                **client_options(settings),
                bootstrap_timeout_ms=patience_ms,
                request_timeout_ms=patience_ms,
                reconnect_backoff_max_ms=1000,
            )
        except (errors.KafkaError, OSError):
            raise unreachable(settings) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._admin.close()

    def find(self, name: str) -> Topic | None:
        full_name = self.settings.topic(name)
        (found,) = self._ask(self._admin.describe_topics, [full_name])
        if found["error_code"] == errors.TopicAuthorizationFailedError.errno:
            raise BrokerError(f"Kafka denies access to {full_name}. Grant it to this login.")
        if not found["partitions"]:
            return None
        return Topic(full_name, str(found.get("topic_id") or ""), len(found["partitions"]))

    def ensure(self, name: str) -> Topic:
        """Find the topic, or create it."""
        if not (topic := self.find(name)):
            self._create(name)
        return topic or self._ask(self._created, name)

    def _create(self, name: str) -> None:
        settings = self.settings
        configs = {"retention.ms": str(int(settings.retention_hours * 3_600_000))}
        if name in ("terms", "scores"):  # each batch costs a round trip
            configs["max.message.bytes"] = str(LARGEST_MESSAGE_BYTES)
        wanted = {
            "num_partitions": settings.partitions if name == "posts" else 1,
            "replication_factor": settings.replicas or -1,
            "configs": configs | {"cleanup.policy": "delete"},
        }
        topics = {settings.topic(name): wanted}
        (answer,) = self._ask(self._admin.create_topics, topics, raise_errors=False)["topics"]
        if answer["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
            cause = answer["error_message"] or errors.for_code(answer["error_code"]).__name__
            raise BrokerError(
                f"Cannot create the topic {answer['name']}: {cause.rstrip('.')}. Check "
                "kafka.replicas, or create the topics yourself."
            )

    def _created(self, name: str) -> Topic:
        if not (topic := self.find(name)):
            raise errors.LeaderNotAvailableError
        self.ends(topic)  # answers once each partition has a leader
        return topic

    def confirm(self, name: str, known: Topic) -> Topic:
        """The topic as it is now. Offsets mean nothing in a topic that was made again."""
        topic = self.find(name) or known  # a broker that is starting may not know it yet
        if topic.id != known.id:
            raise BrokerError(f"The topic {topic.name} was deleted and made again. Restart this.")
        return topic

    def message_bytes(self, name: str) -> int:
        """The largest batch of records that the topic takes."""
        topic, key = self.settings.topic(name), "max.message.bytes"
        with suppress(BrokerError, KeyError):  # reading it needs a right of its own
            resources = [ConfigResource("TOPIC", topic, [key])]
            configs = self._ask(self._admin.describe_configs, resources, config_filter="all")
            return min(int(configs["topic"][topic][key]["value"]), LARGEST_MESSAGE_BYTES)
        return USUAL_MESSAGE_BYTES

    def starts(self, topic: Topic) -> list[int]:
        """Per partition, the oldest offset that retention has left."""
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def ends(self, topic: Topic) -> list[int]:
        """Per partition, the offset after the last readable record."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def _offsets(self, topic: Topic, spec: Any) -> list[int]:
        specs = {TopicPartition(topic.name, number): spec for number in range(topic.partitions)}
        found = self._ask(self._admin.list_partition_offsets, specs, READ_COMMITTED)
        return [found[partition].offset for partition in specs]

    def members(self, group: str) -> list[str]:
        """The host of each member."""
        members = self._ask(self._admin.describe_groups, [group])[group]["members"]
        return [member["client_host"].lstrip("/") for member in members]

    def committed(self, group: str, name: str) -> dict[int, tuple[int, str]]:
        """Per partition, the group's offset and the note that it left with it."""
        offsets = self._ask(self._admin.list_group_offsets, {group: None})[group]
        return {
            partition.partition: (stored.offset, stored.metadata)
            for partition, stored in offsets.items()
            if partition.topic == self.settings.topic(name) and stored.offset >= 0
        }

    def _ask(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        deadline = time.monotonic() + self.settings.connect_seconds
        while True:
            try:
                return request(*arguments, **options)
            except (errors.RetriableError, OSError) as error:
                if time.monotonic() > deadline:
                    raise UnreachableError(
                        f"Kafka at {', '.join(self.settings.servers)} does not answer "
                        f"({type(error).__name__}). Check the brokers, and the addresses that "
                        "they advertise."
                    ) from error
            except errors.KafkaError as error:
                raise refused(error) from error
            time.sleep(RETRY_SECONDS)


def refused(error: BaseException) -> BrokerError:
    return BrokerError(
        f"Kafka refused a request ({' '.join(str(error).split()) or type(error).__name__}). Check "
        "this login's rights to the topics and groups, and the topics' settings."
    )
