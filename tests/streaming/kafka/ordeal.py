"""Seeded `kill -9` of the scorer and of the text agent, while posts keep arriving."""

import random
import threading
import time
from contextlib import contextmanager
from itertools import count

from tests.streaming.kafka.pipeline import mixed, stop


@contextmanager
def arriving(pipeline, posts_per_turn=50):
    done = threading.Event()

    def feed():
        for seed in count(len(pipeline.sent) + 1):
            pipeline.send(mixed(posts_per_turn, seed) + mixed(100, seed)[-14:])
            if done.wait(0.05):
                return

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        done.set()
        feeder.join()


def survive_kills(pipeline, kills, seed):
    """Each kill's role, and the seconds until it was working again. The results must be exact."""
    chance, restarts = random.Random(seed), []
    progress = {"scorer": pipeline.covered, "text": pipeline.analysed}
    processes = {role: pipeline.spawn(role) for role in progress}
    group = pipeline.text_group()
    with arriving(pipeline):
        pipeline.until(lambda: pipeline.covered() > 0)
        roles = [[*progress][kill % 2] for kill in range(kills)]
        for role in chance.sample(roles, kills):
            time.sleep(chance.uniform(0.1, 1.0))
            processes[role].kill()
            processes[role].wait()
            killed, beyond = time.monotonic(), sum(pipeline.cluster.ends(pipeline.posts))
            processes[role] = pipeline.spawn(role)
            pipeline.until(lambda role=role, beyond=beyond: progress[role]() > beyond)
            restarts.append((role, time.monotonic() - killed))
    pipeline.settle()
    groups = {found["group_id"] for found in pipeline.admin.list_groups()}
    prefix = pipeline.settings.kafka.prefix
    assert {name for name in groups if name.startswith(prefix)} == {group, f"{prefix}.scorer"}
    for process in processes.values():
        stop(process)
    pipeline.assert_exact()
    return restarts
