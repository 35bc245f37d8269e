"""Tables as people save them, and data in memory."""

import csv
import io
from datetime import UTC, datetime

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import InputError, SettingsError
from hustings.schemas.post import Post
from hustings.schemas.settings import Settings
from hustings.schemas.settings.input import InputSettings
from hustings.services.cli._options import inputs
from hustings.streaming.sources import open_source, read_posts, read_table
from hypothesis import given
from hypothesis import strategies as st

from tests.streaming.sources.lookalikes import ids, lines, read, reasons, simple

HEADER = "id,author,created_at,text\n"
CLEAN = HEADER + '1,zoë,2024-11-05T21:30:00Z,"Yes, now"\n2,bo,2024-11-25T08:00:00Z,No\n'
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("Yes;", "Yes,"),
    "tabs": CLEAN.replace(",", "\t").replace("Yes\t", "Yes,").replace('"', ""),
    "separator line": "sep=|\n" + CLEAN.replace(",", "|").replace("Yes|", "Yes,"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace(HEADER, "ID, Author ,Created At,TEXT\n"),
    "spaces": CLEAN.replace(",zoë,", " , zoë\u00a0, ").replace('Z,"', 'Z, "'),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "quoted empty rows": CLEAN + '"","","",""\n',
    "title": "Posts, by day,,\n\n" + CLEAN,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("No\n", "No,,\n"),
    "no last newline": CLEAN.rstrip(),
    "ids as floats": CLEAN.replace("\n1,", "\n1.0,"),
    "guarded ids": CLEAN.replace("\n1,", "\n'1,").replace("\n2,", '\n"=""2""",'),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, way):
    clean, other = saved(CLEAN, "clean.csv"), saved(SAVED[way], "other.csv")
    batch = read(other)
    assert (batch.posts, reasons(batch)) == (read(clean).posts, [])
    assert read_table(other, ["author", "id"], ["text", "party"]).to_pylist() == [
        {"author": "zoë", "id": "1", "text": "Yes, now", "party": None},
        {"author": "bo", "id": "2", "text": "No", "party": None},
    ]


@given(
    st.lists(st.text('a ,;"\n\r\té', max_size=70).map("x{}".format), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from(["", "\r\n,\r\n"]),
)
def test_whatever_the_csv_module_writes_is_read_back(saved, texts, separator, quoting, empty):
    out = io.StringIO()
    rows = [[index, "a", "2024-11-05", text] for index, text in enumerate(texts)]
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([HEADER[:-1].split(","), *rows])
    batch = read(saved(out.getvalue() + empty.replace(",", separator)))
    assert (batch.posts["text"].to_pylist(), reasons(batch)) == (texts, [])


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ('3,al,2024-11-05,"Never closed', "a quote is never closed"),
        ("3,al,2024-11-05,Yes, unquoted", "more cells than the header"),
        ("3,al,2024-11-05", "no text"),
        ("1.23E+18,al,2024-11-05,Text", "the id was rounded"),
        ("NA,al,2024-11-05,Text", "no id"),
        ("Total: 2", "no created_at"),
    ],
)
def test_a_bad_row_costs_only_itself(saved, row, reason):
    first = '0,al,2024-11-05,"Two\nlines"\n'
    path = saved(HEADER + first + row + "\n" + CLEAN.removeprefix(HEADER))
    batch = read(path)
    [reject] = batch.receipt.rejects
    assert ids(batch) == ["0", "1", "2"]
    assert reject.reason.startswith(reason)
    assert reject[1:] == (f"{path}:4", row)


@pytest.mark.parametrize(
    "text", ['"Two\nlines"', ' "Padded"', '"Open', '5" of rain', '"Yes" she said', "a\n,,,", "a,b"]
)
@pytest.mark.parametrize("after", [0, 1, 100])
def test_an_odd_row_reads_the_same_deep_in_a_regular_file(saved, text, after):
    usual, odd = "1,a,2024-11-05,Text\n", f"2,b,2024-11-05,{text}\n"
    alone, deep = read(saved(HEADER + odd)), read(saved(HEADER + usual * 100 + odd + usual * after))
    assert len(deep.posts) == 100 + len(alone.posts) + after
    assert (deep.posts.slice(100, len(alone.posts)), reasons(deep)) == (alone.posts, reasons(alone))


def test_quotes_that_keep_reopening_cost_a_line_each(saved):
    batch = read(saved(HEADER + 'a","b\n' * 20_000 + CLEAN.removeprefix(HEADER)))
    assert (ids(batch), reasons(batch)) == (["1", "2"], ["a quote is never closed"] * 20_000)


def test_stray_quotes_stay_in_the_text(saved):
    batch = read(saved(HEADER + '1,a,2024-11-05,5" of rain\n2,b,2024-11-05,"Yes" she said\n'))
    assert batch.posts["text"].to_pylist() == ['5" of rain', "Yes she said"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), ":2 is not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16"), "not UTF-8.*--encoding"),
        (CLEAN.replace("ë", "e").encode("utf-16-le"), "not UTF-8.*--encoding"),
        (CLEAN.replace("author", "who"), "no author.*columns are id, who"),
        (CLEAN.replace("text", "text,Text"), "two text columns"),
        (HEADER + "1.23E+18,a,2024-11-05,Text\n", "rounded by a spreadsheet"),
        (
            HEADER + "".join(f"12316543210987{n}0000,a,2024-11-05,Text\n" for n in range(3)),
            "rounded by a spreadsheet",
        ),
        (b"PK\x03\x04", "save it as CSV"),
        (b"PAR1", "damaged Parquet"),
        (lines([{"id": "1", "who": "a", "created_at": "2024-11-05", "text": ""}]), "no author"),
    ],
)
def test_what_spoils_a_whole_file_is_named_on_opening(saved, data, message):
    with pytest.raises(InputError, match=message):
        open_source(saved(data))
    with pytest.raises(InputError, match=message):
        read_table(saved(data), ["id", "author", "text"])


def test_missing_places_are_named(tmp_path):
    for location, message in (("none.csv", "no file"), ("*.csv", "no file"), (".", "holds no")):
        with pytest.raises(InputError, match=message):
            open_source(tmp_path / location)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_used(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    assert read(path, encoding=encoding).posts["author"][0].as_py() == "zoë"
    table = read_table(path, ["author"], settings=InputSettings(encoding=encoding))
    assert table["author"][0].as_py() == "zoë"


def test_a_named_encoding_does_not_garble_a_file_in_utf8(saved):
    settings = InputSettings(encoding="cp1252")
    for path in saved(CLEAN, "a.csv"), saved('{"id": "1", "author": "zoë"}\n', "a.jsonl"):
        with pytest.raises(InputError, match="is UTF-8, not cp1252"):
            open_source(path, settings)
        with pytest.raises(InputError, match="is UTF-8, not cp1252"):
            read_table(path, ["author"], settings=settings)


def test_a_folder_names_the_files_that_it_leaves_out(tmp_path, caplog):
    for number, name in enumerate(["a.jsonl", "a.jsonl.1", "b.txt", ".hidden"]):
        (tmp_path / name).write_bytes(lines(simple(1, number)))
    assert ids(read(tmp_path)) == ["p0"]
    assert "a.jsonl.1 and 1 more" in caplog.text


@pytest.mark.parametrize("longer", ["full_text", "extended_tweet.full_text", "note_tweet.text"])
def test_the_longer_text_is_taken_where_a_row_has_one(saved, longer):
    rows = "1,a,2024-11-05,Short,\n2,a,2024-11-05,Cl…,Clipped\n3,a,2024-11-05,Brief,NA\n"
    path = saved(f"id,user,date,text,{longer}\n{rows}")
    assert read(path).posts["text"].to_pylist() == ["Short", "Clipped", "Brief"]
    assert read(path, columns={"text": "text"}).posts["text"][1].as_py() == "Cl…"


@pytest.mark.parametrize("name", ["date", "created_at"])
@pytest.mark.parametrize(
    "cells",
    [
        "2024-11-05,21:30",
        "2024-11-05 00:00:00,9:30 PM",
        "05.11.2024,21.30",
        "2024-11-05T21:30:00Z,16:30",
        "1730842200,16:30",
    ],
)
def test_a_bare_date_takes_its_time_from_a_column(saved, name, cells):
    [time] = read(saved(f"id,author,{name},time,text\n1,a,{cells},Yes\n")).posts["created_at"]
    assert time.as_py() == datetime(2024, 11, 5, 21, 30, tzinfo=UTC)


def test_a_table_without_ids_knows_its_rows_by_their_content(saved):
    rows = ["a;2024-11-05;Yes", "b;2024-11-05;Yes", "a;2024-11-06;Yes", "a;2024-11-05;No"]
    first = ids(read(saved("\n".join(["Author;Date;Text", *rows]))))
    assert len(set(first)) == 4
    assert ids(read(saved("\n".join(["Author;Date;Text", *rows[2:]])))) == first[2:]
    with pytest.raises(InputError, match="no id"):
        read(saved("Date;Text\n2024-11-05;Yes\n"), assume={"author": "unknown"})
    assert reasons(read([{"author": "a", "date": "2024-11-05", "text": "Yes"}])) == [
        "no id; name yours with --columns id=NAME"
    ]


def test_a_profile_written_as_text_is_not_an_author(saved):
    frame = pd.DataFrame(simple(2)).assign(author=[{"id": 1, "likes": n} for n in (5, 6)])
    with pytest.raises(InputError, match="author is a whole object"):
        open_source(saved(frame.to_csv()))


def test_a_table_may_hold_notices_among_its_posts(saved):
    first, second = simple(2)
    records = [first, {"notice": "follow", "author": "a", "target": "b"}, second]
    frame, expected = pd.DataFrame(records), read(records)
    for table in frame, saved(frame.to_csv(index=False)), frame.to_dict("records"):
        batch = read(table)
        assert (batch.posts, batch.notices) == (expected.posts, expected.notices)


def test_day_and_month_are_settled_by_the_file_or_an_option(saved):
    rows = HEADER + "1,a,03/11/2024,Text\n" * 5000
    with pytest.raises(InputError, match="--dates dmy or --dates mdy"):
        open_source(saved(rows))
    for batch, month in (
        (read(saved(rows), dates="mdy"), 3),
        (read(saved(rows + "2,a,13/11/2024,Text\n")), 11),
        (read(saved(rows + "2,a,3/13/2024,Text\n")), 3),
    ):
        assert (batch.posts["created_at"][0].as_py().month, reasons(batch)) == (month, [])


def test_columns_can_be_named_in_tables_and_nested_records(saved, tmp_path):
    nested = [{"n": 1, "by": {"name": "zoë"}, "when": "2024-11-05", "says": "Yes", "text": "No"}]
    pq.write_table(pa.Table.from_pylist(nested), tmp_path / "posts.parquet")
    columns = {"id": "n", "author": "by.name", "created_at": "when", "text": "says"}
    flat = saved("N,By.Name,When,Says,Text\n1,zoë,2024-11-05,Yes,No\n")
    for location in (nested, tmp_path / "posts.parquet", flat):
        [post] = read(location, columns=columns).posts.to_pylist()
        assert (post["id"], post["author"], post["text"]) == ("1", "zoë", "Yes")
    with pytest.raises(InputError, match="no text under the name that --columns gives"):
        read(flat, columns=columns | {"text": "sayz"})
    with pytest.raises(SettingsError, match="ours=yours"):
        read(flat, columns={"says": "text"})


def test_a_table_of_follows_is_read_as_notices(saved):
    batch = read(saved("Follower;Followed\nann;@Bo\ncy;\n"))
    assert batch.notices.select(["kind", "author", "target"]).to_pylist() == [
        {"kind": "follow", "author": "ann", "target": "@Bo"}
    ]
    assert reasons(batch) == ["the notice has no target"]


def test_data_in_memory_reads_like_a_file(saved):
    expected = read(saved(CLEAN)).posts
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["created_at"])
    for data in (
        expected,
        frame,
        frame.set_index("id"),
        frame.astype({"id": float, "author": "category"}).assign(lang=np.nan, mentions=None),
        frame.to_dict("records"),
        frame.to_dict("list"),
        (Post(**row) for row in expected.to_pylist()),
        [expected.slice(0, 1), expected.slice(1)],
    ):
        assert read(data).posts == expected


def test_numpy_numbers_in_dicts_keep_their_values():
    row = {"a": np.float64(0.5), "b": np.int64(3), "c": np.float32(2), "d": np.nan}
    assert read_table([row], list(row)).to_pylist() == [{"a": "0.5", "b": "3", "c": "2", "d": None}]
    assert ids(read([simple(1)[0] | {"id": np.int64(7), "lang": pd.NA}])) == ["7"]


def test_posts_to_fit_on_are_current_and_rejects_are_reported(caplog):
    first, second, third = simple(3)
    speech = first | {"text": "word " * 50_000, "revision": 1}
    records = [first, speech, second, third, third, {"notice": "delete", "id": "p1"}, {}]
    posts = read_posts(records)
    assert posts["text"].to_pylist() == [speech["text"], third["text"]]
    assert posts["created_at"][0].as_py() == datetime(2024, 11, 5, 21, 30, 7, tzinfo=UTC)
    assert "1 rejected, first at record 7" in caplog.text
    with pytest.raises(InputError, match=r"No post could be read.*no text"):
        read_posts([first | {"text": None}])


def test_a_hand_saved_list_loses_no_row_silently(saved):
    joined = "author,party\nann,NA\nauthor,party\nbo\n"
    assert read_table(saved(joined), ["author", "party"]).to_pydict() == {
        "author": ["ann", "bo"],
        "party": ["NA", None],
    }
    with pytest.raises(InputError, match=":3: more cells"):
        read_table(saved("text,topic\nJobs,Work\nTax, debt,Money\n"), ["text", "topic"])


def test_blanks_after_separators_are_no_part_of_the_text(saved):
    batch = read(saved("id, author, created_at, text\n1, ann, 2024-11-05, RT @bo: Yes\n"))
    assert batch.posts["text"].to_pylist() == ["RT @bo: Yes"]


def test_ids_that_a_spreadsheet_wrote_in_thousands_are_read_as_digits(saved):
    listed = "author;n\n12,345;1\n1.234.567;2\n12\u202f345;3\n;4\nann.org;5\n"
    authors = read_table(saved(listed), ["author", "n"])["author"].to_pylist()
    assert authors == ["12345", "1234567", "12345", None, "ann.org"]
    rounded = "".join(f'"1,080,198,683,713,{n}10,000"\n' for n in range(3))
    with pytest.raises(InputError, match="rounded"):
        read_table(saved("author\n" + rounded), ["author"])


def test_a_list_from_r_or_pandas_has_its_missing_values(saved):
    csv = 'author,party,handle\n"ann","NA",NA\n'
    json = '{"author": "ann", "party": "NA", "handle": NaN}\r{"author": null}\r'
    for data in csv, json:
        table = read_table(saved(data), ["author", "party", "handle"])
        assert table.to_pylist() == [{"author": "ann", "party": "NA", "handle": None}]
    with pytest.raises(InputError, match="posts:2 is not JSON"):
        read_table(saved('{"author": "ann"}\n{author}\n'), ["author"])


def test_columns_named_for_the_posts_leave_a_list_its_own(saved):
    settings = InputSettings(columns={"author": "handle", "party": "bloc"})
    path = saved("author,party,handle,bloc\nann,Green,ann4mayor,Left\n")
    assert read_table(path, ["author", "party"], ["handle"], settings).to_pylist() == [
        {"author": "ann", "party": "Left", "handle": "ann4mayor"}
    ]


def test_options_become_settings():
    @click.command()
    @inputs
    def command(input):
        click.echo(Settings().updated(input=input).input.model_dump_json(exclude_unset=True))

    def run(*arguments):
        return CliRunner().invoke(command, arguments).output.strip()

    assert run() == "{}"
    assert run("--columns", "text=body, id=n", "--keywords", "a b,c") == (
        '{"columns":{"text":"body","id":"n"},"keywords":["a b","c"]}'
    )
    assert "ours=yours" in run("--columns", "body")


@pytest.mark.parametrize(
    ("name", "content", "author"),
    [
        ("a.csv", "id,text\n1,one\n2,two\n", "unknown"),
        ("a.jsonl", '{"id": "1", "text": "one"}\n{"id": "2", "text": "two"}\n', "unknown"),
        ("a.csv", "id,text,user\n1,one,ann\n2,two,ann\n", "ann"),
    ],
)
def test_assumed_values_fill_only_the_columns_that_a_file_lacks(tmp_path, name, content, author):
    (tmp_path / name).write_text(content)
    settings = InputSettings(assume={"author": "unknown", "created_at": "2020-01-01T00:00:00Z"})
    posts = read_posts(tmp_path / name, settings).to_pydict()
    assert (posts["text"], posts["author"]) == (["one", "two"], [author] * 2)
    assert posts["created_at"] == [datetime(2020, 1, 1, tzinfo=UTC)] * 2
    with pytest.raises(InputError, match="no author"):
        read_posts(tmp_path / name, settings.model_copy(update={"columns": {"author": "by"}}))


def test_the_hosts_limit_on_cells_is_left_alone(saved):
    before = csv.field_size_limit()
    batch = read(saved(HEADER + f'1,a,2024-11-05,5" {"x" * 140_000}\n'), max_text_characters=10**6)
    assert (len(batch.posts), csv.field_size_limit()) == (1, before)
