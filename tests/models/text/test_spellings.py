import pyarrow as pa
from hustings.models.text import Analyzer, Spellings


def test_no_number_is_given_twice_after_a_stem_that_had_several():
    known, new = Analyzer().analyze(["voting rights"]), Analyzer().analyze(["ballots"] * 3)
    words = ["voting", "rights", "voted"]
    stored = pa.table({"number": [0, 1, 2], "key": known.keys[[0, 1, 0]], "word": words})
    spellings = Spellings(pa.concat_tables([stored.slice(0, 1), stored.slice(1)]))
    assert spellings.observe(new)[0].tolist() == [3]
    assert spellings.spell(known.keys) + spellings.spell(new.keys) == [*words[:2], "ballots"]
