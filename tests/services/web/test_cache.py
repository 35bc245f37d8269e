import itertools
import threading
import time
from contextlib import closing

import pytest
from hustings.services.web.cache import Cache


def test_viewers_share_one_computation_until_the_version_changes():
    version, release, calls = [0], threading.Event(), itertools.count(1)

    def compute():
        release.wait()
        return next(calls)

    with closing(Cache("test", lambda: version[0], duty=1)) as cache:
        waiting = [cache.get("view", compute, every=0.01) for _ in range(20)]
        assert not waiting[0].cancel()
        release.set()
        assert {future.result(10) for future in waiting} == {1}
        time.sleep(0.2)
        assert cache.get("view", compute, every=0.01).result() == 1
        version[0] += 1
        deadline = time.monotonic() + 10
        while cache.get("view", compute, every=0.01).result(0) != 2:
            assert time.monotonic() < deadline


def test_refreshing_keeps_to_its_share_of_the_time():
    calls = []

    def compute():
        calls.append(time.monotonic())
        time.sleep(0.03)

    with closing(Cache("test", time.monotonic, duty=0.1)) as cache:
        cache.get("view", compute, every=0.001)
        while len(calls) < 4:
            time.sleep(0.05)
    assert min(later - earlier for earlier, later in itertools.pairwise(calls[1:])) >= 0.3


def test_a_failure_reaches_those_who_asked_and_no_one_else():
    with closing(Cache("test", lambda: 0, duty=1)) as cache:
        with pytest.raises(ZeroDivisionError):
            cache.get("bad", lambda: 1 / 0, every=1).result(10)
        assert cache.get("good", lambda: 1, every=1).result(10) == 1
