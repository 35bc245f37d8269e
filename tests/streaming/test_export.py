import csv
import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hustings.schemas.errors import SettingsError
from hustings.streaming.export import csv_bytes, write_table
from hustings.streaming.sources import read_table
from hypothesis import given
from hypothesis import strategies as st

TABLE = pa.table(
    {
        "author": pa.array(["@ann", 'Zoë, "Z"']).dictionary_encode(),
        "ideology": [-0.5, float("nan")],
        "at": [datetime(2024, 11, 5, 21, 30, 0, fraction, UTC) for fraction in (0, 250)],
        "known": [True, None],
        "top words": [["=tax", "toll"], []],
        "total": [Decimal(-3), Decimal(4)],
    }
)


def rows(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


def test_each_kind_of_file_holds_the_table_without_nan(tmp_path):
    for name in ("out.CSV", "out.jsonl", "out.parquet"):
        assert write_table(TABLE.to_reader(1), tmp_path / name) == 2
        assert read_table(tmp_path / name, ["author"])["author"].to_pylist() == ["@ann", 'Zoë, "Z"']
    assert rows((tmp_path / "out.CSV").read_bytes()) == [
        TABLE.column_names,
        ["'@ann", "-0.5", "2024-11-05T21:30:00Z", "true", "'=tax, toll", "-3"],
        ['Zoë, "Z"', "", "2024-11-05T21:30:00.000250Z", "", "", "4"],
    ]
    assert json.loads((tmp_path / "out.jsonl").read_bytes().splitlines()[1]) == {
        "author": 'Zoë, "Z"',
        "ideology": None,
        "at": "2024-11-05T21:30:00.000250Z",
        "known": None,
        "top words": [],
        "total": 4,
    }
    assert pq.read_table(tmp_path / "out.parquet")["ideology"].to_pylist() == [-0.5, None]


@given(st.text('=+-@ \t\r\n",a(', min_size=1, max_size=6))
def test_no_cell_or_header_is_a_formula_and_no_text_is_lost(text):
    for _, cell in rows(csv_bytes(pa.table([[1], [text]], ["first", text]))):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_an_empty_table_keeps_its_header():
    assert rows(csv_bytes(TABLE.slice(0, 0))) == [TABLE.column_names]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    def failing():
        yield from TABLE.to_batches()
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(pa.RecordBatchReader.from_batches(TABLE.schema, failing()), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    write_table(TABLE, path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", ".parquet"), ("no/out.csv", "--out")])
def test_a_wrong_path_is_named(tmp_path, name, message):
    with pytest.raises(SettingsError, match=message):
        write_table(TABLE, tmp_path / name)


def test_json_keys_may_have_quotes_as_an_unnamed_sql_column_does(tmp_path):
    row = {'max("year"(start))': 2020, "a\\b": None}
    write_table(pa.Table.from_pylist([row]), tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == row


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("out.jsonl", pa.table([[1], [2]], ["posts", "posts"]), "two columns called posts"),
        ("out.parquet", pa.table({"age": [pa.MonthDayNano([0, 1, 0])]}), "interval"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(tmp_path, name, table, cause):
    with pytest.raises(SettingsError, match=cause):
        write_table(table, tmp_path / name)
    assert not [*tmp_path.iterdir()]
