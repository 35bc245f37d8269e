"""Reaching Kafka, and its topics, offsets and groups, through kafka-python's admin client."""

import asyncio
import difflib
import logging
import os
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, NoReturn, Self

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, KafkaAdminClient, OffsetSpec

from ...schemas.errors import BrokerError, SettingsError
from ...schemas.settings.kafka import KafkaSettings

USUAL_MESSAGE_BYTES = 1_048_588  # what a broker allows by default
LARGEST_MESSAGE_BYTES = 8_000_000
FRAMING_BYTES = 1_000  # ample for a batch's headers and one key
RETRY_SECONDS = 0.1
PROBE_SECONDS = 3
READ_COMMITTED = 1
LOGIN = ("HUSTINGS_KAFKA_USERNAME", "HUSTINGS_KAFKA_PASSWORD")
CLIENT_LOGGERS = ("kafka", "aiokafka", "faust", "mode", "hustings.schemas.pinned.faust_driver")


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
        with ExitStack() as stack:
            stack.enter_context(_quiet_clients())
            try:
                self._admin = KafkaAdminClient(
                    **client_options(settings),
                    bootstrap_timeout_ms=patience_ms,
                    request_timeout_ms=patience_ms,
                    reconnect_backoff_max_ms=1000,
                )
            except (errors.KafkaError, OSError):
                raise _unreachable(settings) from None
            stack.callback(self._admin.close)
            self._open = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def find(self, name: str) -> Topic | None:
        full_name = self.settings.topic(name)
        (found,) = self._ask(self._admin.describe_topics, [full_name])
        if found["error_code"] == errors.TopicAuthorizationFailedError.errno:
            raise BrokerError(f"Kafka denies access to {full_name}. Grant it to this login.")
        if not found["partitions"]:
            return None
        return Topic(full_name, str(found.get("topic_id") or ""), len(found["partitions"]))

    def ensure(self, name: str) -> Topic:
        """Find the topic, or create it if it is one of our own."""
        topic = self.find(name)
        if name == "posts" and self.settings.posts_topic:
            return topic or self._refuse_absent(self.settings.posts_topic)
        if topic:
            self._bound_segments(topic)
            return topic
        self._create(name)
        created: Topic = self._ask(self._created, name)
        return created

    def _refuse_absent(self, name: str) -> NoReturn:
        alike = difflib.get_close_matches(name, self._ask(self._admin.list_topics), 1)
        hint = f" Did you mean {alike[0]}?" if alike else ""
        raise BrokerError(
            f"There is no topic {name}.{hint} Check kafka.posts_topic, or create the topic."
        )

    def _bound_segments(self, topic: Topic) -> None:
        """Give a topic that has a retention of its own the segments to keep to it."""
        with suppress(BrokerError, KeyError):  # each step needs a right of its own
            resource = ConfigResource("TOPIC", topic.name, ["retention.ms", "segment.ms"])
            found = self._ask(self._admin.describe_configs, [resource])["topic"][topic.name]
            if "segment.ms" not in found and (kept := int(found["retention.ms"]["value"])) > 0:
                resource = ConfigResource("TOPIC", topic.name, {"segment.ms": _segment_ms(kept)})
                self._ask(self._admin.alter_configs, [resource])

    def _create(self, name: str) -> None:
        settings = self.settings
        kept = int(settings.retention_hours * 3_600_000)
        configs = {"retention.ms": str(kept), "segment.ms": _segment_ms(kept)}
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


def _segment_ms(retention_ms: int) -> str:
    """Kafka drops only whole segments, and by default fills each for a week."""
    return str(max(retention_ms // 24, 60_000))


def refused(error: BaseException) -> BrokerError:
    return BrokerError(
        f"Kafka refused a request ({' '.join(str(error).split()) or type(error).__name__}). Check "
        "this login's rights to the topics and groups, and the topics' settings."
    )


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Options that kafka-python and aiokafka spell alike. They hold the password."""
    if not settings.servers:
        raise SettingsError("No broker is named. Give --kafka HOST:PORT, or set kafka.servers.")
    return {"bootstrap_servers": list(settings.servers), **_security(settings)}


def _security(settings: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if settings.encrypted else "PLAINTEXT"
    options: dict[str, Any] = {"client_id": "hustings", "security_protocol": transport}
    if settings.encrypted:
        options["ssl_context"] = _tls_context(settings)
    if settings.sasl_mechanism:
        username, password = map(os.environ.get, LOGIN)
        if not username or not password:
            raise SettingsError(
                f"kafka.sasl_mechanism needs a login. Set {' and '.join(LOGIN)} in the environment."
            )
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": username,
            "sasl_plain_password": password,
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    remedy = "kafka.ca_file"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            remedy = "kafka.cert_file, kafka.key_file and HUSTINGS_KAFKA_KEY_PASSWORD"
            password = os.environ.get("HUSTINGS_KAFKA_KEY_PASSWORD", "")
            context.load_cert_chain(settings.cert_file, settings.key_file, password)
    except OSError as error:
        cause = "it is not PEM, or is locked" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"Cannot load a TLS file: {cause}. Check {remedy}.") from None
    return context


def _unreachable(settings: KafkaSettings) -> BrokerError:
    """The clients only say that they timed out, so try one connection to learn why."""
    with ThreadPoolExecutor(1) as pool:  # the caller may have an event loop of its own
        cause = pool.submit(asyncio.run, _probe(settings)).result()
    return BrokerError(f"Cannot reach Kafka at {', '.join(settings.servers)}: {cause}.")


async def _probe(settings: KafkaSettings) -> str:
    from aiokafka import conn, errors

    host, _, port = settings.servers[0].rpartition(":")
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            connection = await conn.create_conn(host.strip("[]"), int(port), **_security(settings))
        connection.close()
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted ({error.verify_message}). Check kafka.ca_file"
    except errors.SaslAuthenticationFailed:
        return f"it refused the login. Check {' and '.join(LOGIN)}"
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        return f"it does not offer {settings.sasl_mechanism}. Check kafka.sasl_mechanism"
    except ConnectionRefusedError:
        return "nothing is listening there. Start the broker, or check the address"
    except (ssl.SSLError, ConnectionError, errors.KafkaError):
        pass
    except OSError as error:
        return f"{error.strerror or 'no answer'}. Check the address, and kafka.tls"
    return (
        "it does not answer as expected. Check kafka.tls, kafka.sasl_mechanism, kafka.cert_file "
        "and the addresses that the brokers advertise"
    )


class _Hush(logging.NullHandler):
    """On a client's logger while a cluster is open. It holds the level to go back to."""

    guard = threading.Lock()

    def __init__(self, logger: logging.Logger) -> None:
        super().__init__()
        self.found: int = next((other.found for other in self.on(logger)), logger.level)

    @staticmethod
    def on(logger: logging.Logger) -> list["_Hush"]:
        return [handler for handler in logger.handlers if isinstance(handler, _Hush)]


@contextmanager
def _quiet_clients() -> Iterator[None]:
    """The clients log every retry with a traceback, and their debug lines hold login exchanges."""
    with _Hush.guard:
        hushes = {logger: _Hush(logger) for logger in map(logging.getLogger, CLIENT_LOGGERS)}
        for logger, hush in hushes.items():
            logger.addHandler(hush)
            logger.setLevel(logger.level or logging.WARNING)
    try:
        yield
    finally:
        with _Hush.guard:
            for logger, hush in hushes.items():
                logger.removeHandler(hush)
                if not _Hush.on(logger):
                    logger.setLevel(hush.found)
