from contextlib import closing

import pytest
from hustings.services.alerts import delivery

from tests.services.alerts.receiver import SECRET, Receiver


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HUSTINGS_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(delivery, "FIRST_WAIT_SECONDS", 0.005)
    with closing(Receiver()) as receiver:
        yield receiver
