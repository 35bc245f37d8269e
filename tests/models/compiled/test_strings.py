import numpy as np
from hustings.models.compiled.strings import places_of
from hypothesis import given
from hypothesis import strategies as st


@given(st.lists(st.tuples(st.sampled_from([b"\n", b"x", b"\xff"]), st.integers(0, 400))))
def test_places_are_those_that_numpy_finds(runs):
    data = np.frombuffer(b"".join(byte * count for byte, count in runs), np.uint8)
    for byte in b"\n\xff":
        assert places_of(byte, data).tolist() == np.flatnonzero(data == byte).tolist()
