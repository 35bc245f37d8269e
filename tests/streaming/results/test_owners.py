import re

from hustings.streaming.store.breakdowns import BREAKDOWNS

from tests.reference import ROOT
from tests.support import rows, score, stream


def test_only_the_store_and_the_results_name_internal_tables():
    naming = {
        path.relative_to(ROOT).parts[:2]
        for folder in ("schemas", "models", "streaming", "services")
        for ending in ("py", "sql", "html")
        for path in (ROOT / folder).rglob(f"*.{ending}")
        if re.search(r"\binternal\.[a-z{]", path.read_text("utf-8"))
    }
    assert naming == {("streaming", "store"), ("streaming", "results")}


def test_every_breakdown_is_stored_named_and_in_the_volume(tmp_path):
    score(db := tmp_path / "night.duckdb", stream(200))
    for table in ("internal.posts", "internal.minutes", "internal.words", "volume('1 hour')"):
        assert BREAKDOWNS.keys() <= rows(db, f"FROM {table}")[0].keys()
    for names in BREAKDOWNS.values():
        assert all(len(row) == 2 for row in rows(db, names))
