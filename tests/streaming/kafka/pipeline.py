"""One pipeline on a shared broker: its own topics, database, key and processes."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hustings.schemas.settings import Settings
from hustings.services.distributed import run_on_kafka
from hustings.streaming.kafka.cluster import Cluster
from hustings.streaming.kafka.status import last_report, text_group
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import KafkaAdminClient

from tests import support

HUSTINGS = Path(sys.executable).with_name("hustings")
PATIENCE_SECONDS = 60

RESULTS = [
    "SELECT author, posts, terms, ideology, se FROM citizens ORDER BY author",
    "SELECT id, author, created_at, terms, ideology FROM posts ORDER BY id",
    "FROM ingest ORDER BY ALL",
    "FROM gaps",
]
TOPICS = ["SELECT id, topic, probability FROM posts ORDER BY id"]


class Pipeline(ExitStack):
    def __init__(self, broker, folder, *, model=None, partitions=3, options=""):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.broker, self.folder, self.db = broker, folder, folder / "kafka.duckdb"
        self.model = model or folder / "tiny.model"
        if not model:
            support.tiny_model().save(self.model)
        key, self.config = folder / "secret.key", folder / "hustings.toml"
        key.write_text("a key for tests, and for nothing else")
        self.config.write_text(
            f'[store]\nkey_file = "{key}"\n[kafka]\nservers = "{broker.address}"\n'
            f'prefix = "p{secrets.token_hex(4)}"\npartitions = {partitions}\n{options}'
        )
        self.settings = Settings.load(self.config)
        self.sent = []
        self.cluster = self.enter_context(Cluster(self.settings.kafka))
        self.posts = self.cluster.ensure("posts")
        self.producer = self.new_producer()
        self.admin = KafkaAdminClient(bootstrap_servers=broker.address)
        self.callback(self.admin.close)
        self._checks = []

    def new_producer(self, **options):
        producer = KafkaProducer(
            bootstrap_servers=self.broker.address,
            linger_ms=5,
            reconnect_backoff_max_ms=500,
            **options,
        )
        self.callback(producer.close, timeout=1)
        return producer

    def send(self, records, partition=None):
        """Posts as dicts, anything else as it is. One author's records share a partition."""
        for record in records:
            key = record.get("author", "").encode() if isinstance(record, dict) else None
            value = json.dumps(record).encode() if isinstance(record, dict) else record
            self.producer.send(self.posts.name, value, key or b"", partition=partition)
            self.sent.append(value or b"")
        self.producer.flush()

    def read(self, name):
        """Every record of a topic's first partition."""
        consumer = KafkaConsumer(bootstrap_servers=self.broker.address)
        partition = TopicPartition(self.settings.kafka.topic(name), 0)
        consumer.assign([partition])
        consumer.seek_to_beginning()
        end, records = consumer.end_offsets([partition])[partition], []
        while consumer.position(partition) < end:
            records += consumer.poll(200, max_records=100_000).get(partition, [])
        consumer.close()
        return records

    def expire(self, name):
        """Drop all that a topic holds, as its retention would."""
        topic = self.cluster.find(name)
        ends = enumerate(self.cluster.ends(topic))
        self.admin.delete_records({TopicPartition(topic.name, n): end for n, end in ends})

    @contextmanager
    def running(self, role="all", *, db=None, model=None, watcher=None, **sections):
        """A role on a thread of this process."""
        stop, settings = threading.Event(), self.settings.updated(**sections)
        with ThreadPoolExecutor(1) as pool:
            arguments = db or self.db, model or self.model, settings
            run = pool.submit(run_on_kafka, *arguments, role=role, stop=stop, watcher=watcher)

            def check():
                assert not run.done(), f"it ended: {run.result()}"

            self._checks.append(check)
            try:
                yield run
            finally:
                self._checks.remove(check)
                stop.set()
            run.result()

    def command(self, role):
        options = ["--config", self.config, "--model", self.model, "--role", role]
        return [HUSTINGS, "run", *options, *(["--db", self.db] if role != "text" else [])]

    def spawn(self, role, *options, **environment):
        """A role in a process of its own."""
        process = subprocess.Popen(
            [*self.command(role), *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | environment,
        )
        self.enter_context(process)
        self.callback(process.kill)

        def check():
            if process.returncode is None and process.poll():  # nobody was waiting for it to end
                raise AssertionError(process.stdout.read())

        self._checks.append(check)
        return process

    def until(self, condition, patience=PATIENCE_SECONDS):
        """Wait for it, and return the seconds that took."""
        started = time.monotonic()
        while not condition():
            for check in self._checks:
                check()
            assert time.monotonic() - started < patience, "it never happened"
            time.sleep(0.05)
        return time.monotonic() - started

    def covered(self):
        """The records of `posts` that the database holds an account of."""
        report = last_report(self.cluster)
        return report.covered if report else -1

    def settle(self, patience=PATIENCE_SECONDS):
        end = sum(self.cluster.ends(self.posts))
        self.until(lambda: self.covered() == end, patience)

    def text_group(self):
        self.until(lambda: last_report(self.cluster))
        return text_group(self.settings.kafka, last_report(self.cluster).setup)

    def analysed(self):
        """The records of `posts` that the text agents have committed."""
        groups = (group["group_id"] for group in self.admin.list_groups())
        ours = [group for group in groups if group.startswith(f"{self.settings.kafka.prefix}.text")]
        offsets = [self.cluster.committed(group, "posts").values() for group in ours]
        return sum(offset for group in offsets for offset, _ in group)

    def assert_exact(self, queries=RESULTS, db=None, model=None):
        """The database equals that of an embedded run over what was sent.

        A live run's last edition depends on timing, so it first gets the one that ends a file.
        """
        embedded = self.folder / f"embedded-{secrets.token_hex(4)}.duckdb"
        options = {"model": model, "store": self.settings.store.model_dump()}
        support.score(embedded, self.sent, **options)
        support.score(db or self.db, [], **options)
        for query in queries:
            assert support.rows(db or self.db, query) == support.rows(embedded, query), query


def mixed(count, seed=0, posts=None):
    """Posts with everything else that a topic may hold: repeats, notices and rubbish."""
    records = []
    for number, post in enumerate(posts or support.stream(count, authors=50, seed=seed)):
        records.append(post)
        if number % 20 == 7:
            deletion = {"notice": "delete", "id": post["id"], "author": post["author"]}
            records.append([b"not JSON", post, deletion, None, b"[1]"][number // 20 % 5])
    return records


def stop(process):
    """What it printed, after a SIGTERM that it must take well."""
    process.terminate()
    output, _ = process.communicate(timeout=30)
    assert process.returncode == 0 and "Traceback" not in output, output
    return output


def failure(process):
    """The one line with which it gave up."""
    output, _ = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == 1 and len(output.splitlines()) == 1, output
    return output
