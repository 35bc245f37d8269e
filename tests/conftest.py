import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, because the one with the broker mostly waits."""
    return min(os.cpu_count(), 4) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `-n`, one worker takes a whole file, and one all that need a broker or a browser."""
    for item in items:
        shared = (name for name in ("kafka", "browser") if item.get_closest_marker(name))
        item.add_marker(pytest.mark.xdist_group(next(shared, item.path.stem)))
