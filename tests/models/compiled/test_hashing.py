import numpy as np
import pyarrow as pa
from hustings.models.compiled.hashing import KeyTable, hash_strings


def test_a_key_table_numbers_keys_as_a_dict_does():
    chance = np.random.default_rng(0)
    pool = np.append(chance.integers(0, 2**64, 5000, np.uint64), np.uint64(0))
    table, expected = KeyTable(), {}
    for _ in range(5):
        keys, known = chance.choice(pool, 3000), len(table)
        assert table.find(keys).tolist() == [expected.get(key, -1) for key in keys.tolist()]
        numbers, new = table.meet(keys)
        assert numbers.tolist() == [
            expected.setdefault(key, len(expected)) for key in keys.tolist()
        ]
        assert keys[new].tolist() == [*expected][known:]


def test_string_keys_are_those_that_stored_files_hold():
    def reference(text):
        key = 0xCBF29CE484222325
        for byte in text.encode():
            key = (key ^ byte) * 0x100000001B3 % 2**64
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
        return key ^ key >> 31

    texts = ["", "vote", "élection"]
    assert hash_strings(pa.array(texts)).tolist() == [*map(reference, texts)]
