from contextlib import closing

import numpy as np
from hustings.schemas.settings.store import StoreSettings
from hustings.streaming.identity import Cipher
from hustings.streaming.store import Store
from hustings.streaming.store.snapshots import Snapshots

CIPHER = Cipher(bytes(range(16)))


def test_arrays_come_back_as_they_were_and_the_log_stays_small(tmp_path):
    chance = np.random.default_rng(0)
    arrays = {"grid": np.full((40, 5), np.nan, np.float32), "flags": np.zeros(300, np.bool_)}
    with closing(Store(tmp_path / "night", StoreSettings())) as store:
        with store.preparing():
            snapshots = Snapshots(store, CIPHER)
        for step in range(60):
            arrays["grid"][chance.integers(40, size=5)] = chance.random()
            arrays["flags"][chance.integers(300)] ^= True
            arrays["growing"] = np.arange(step // 20)
            arrays.pop("growing" if step % 25 == 24 else "", None)
            with store.transaction():
                snapshots.write(arrays)
            np.testing.assert_equal(Snapshots(store, CIPHER).load(), arrays)
        rows = store.durable.sql("FROM internal.snapshots WHERE name = 'grid'").fetchall()
        assert len(rows) < 12
