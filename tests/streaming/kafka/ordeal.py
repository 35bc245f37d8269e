"""Seeded `kill -9` of the scorer and of the text agent, while posts keep arriving."""

import random
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from hustings.services import Model, fit

from tests.streaming.kafka.pipeline import mixed, stop
from tests.streaming.test_editions import ROSTER, campaign, speeches
from tests.support import rows


@contextmanager
def arriving(pipeline, news=mixed, posts_per_turn=50):
    done = threading.Event()

    def feed():
        for seed in count(len(pipeline.sent) + 1):
            pipeline.send(news(posts_per_turn, seed) + news(100, seed)[-14:])
            if done.wait(0.05):
                return

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        done.set()
        feeder.join()


def shifting(count, seed):
    """Records in whose posts each side has taken up new words, so that editions come."""
    return mixed(count, posts=campaign(count, seed=seed, minutes=30))


def campaign_model(folder):
    fit(speeches(3000, -1000), ROSTER, "L,R", seeds="none", out=folder / "campaign.model")
    return folder / "campaign.model"


def starved(process):
    """The seconds that its threads have waited for a core, which other tests may be holding."""
    waits = []
    for thread in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
        with suppress(OSError):  # it has ended
            waits.append(int(thread.read_text().split()[1]))
    return sum(waits) / 1e9


def survive_kills(pipeline, kills, seed):
    """Each kill's role, the seconds until it worked again, and those of them without a core.

    The pipeline has the `campaign_model`, and its results must be exact.
    """
    chance, restarts = random.Random(seed), []
    progress = {"scorer": pipeline.covered, "text": pipeline.analysed}
    processes = {role: pipeline.spawn(role) for role in progress}
    group = pipeline.text_group()
    with arriving(pipeline, shifting):
        pipeline.until(lambda: pipeline.covered() > 0)
        roles = [[*progress][kill % 2] for kill in range(kills)]
        for role in chance.sample(roles, kills):
            time.sleep(chance.uniform(0.1, 1.0))
            processes[role].kill()
            processes[role].wait()
            killed, beyond = time.monotonic(), sum(pipeline.cluster.ends(pipeline.posts))
            processes[role] = pipeline.spawn(role)
            pipeline.until(lambda role=role, beyond=beyond: progress[role]() > beyond)
            restarts.append((role, time.monotonic() - killed, starved(processes[role])))
    pipeline.settle()
    groups = {found["group_id"] for found in pipeline.admin.list_groups()}
    prefix = pipeline.settings.kafka.prefix
    assert {name for name in groups if name.startswith(prefix)} == {group, f"{prefix}.scorer"}
    for process in processes.values():
        stop(process)
    assert rows(pipeline.db, "FROM editions WHERE edition > 0"), "no edition came while it ran"
    pipeline.assert_exact(model=Model.load(pipeline.model))
    return restarts
