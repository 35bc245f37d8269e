"""Rewriting a stopped database. DuckDB only marks deleted rows, so their bytes stay until then."""

from contextlib import closing
from pathlib import Path

import duckdb

from ...schemas.errors import StoreError
from .files import STORAGE, connect, first_line


def rewrite(db: Path) -> None:
    db = db.resolve()
    copy = db.with_name(db.name + ".rewritten")
    copy.unlink(missing_ok=True)
    try:
        with closing(connect(db, read_only=False)) as old:
            old.execute("CHECKPOINT")
            name = old.execute("SELECT current_database()").fetchall()[0][0].replace('"', '""')
            target = str(copy).replace("'", "''")
            old.execute(f"""ATTACH '{target}' AS "the copy" (STORAGE_VERSION '{STORAGE}')""")
            copy.chmod(db.stat().st_mode)
            old.execute(f'COPY FROM DATABASE "{name}" TO "the copy"; DETACH "the copy"')
            copy.replace(db)  # while the lock on the old file still keeps a run out
    except (duckdb.Error, OSError) as error:
        raise StoreError(f"Cannot rewrite {db}: {first_line(error)} It is as it was.") from None
    finally:
        copy.unlink(missing_ok=True)
