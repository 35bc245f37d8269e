"""Each reader against msgspec or Arrow merely parsing the same bytes, in CPU time.

python -m tests.benchmarks.readers [NAME...]
"""

import gzip
import io
import itertools
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import open_source, parse_records, to_records
from isal import igzip

from tests.reference import REFERENCE

MEGABYTES = 30
ROUNDS = 5
PUBLIC = REFERENCE / "data/us2020/public.jsonl.gz"
SAMPLES = {
    "X v1.1": "x-v1/public_api_sample.jsonl",
    "X v2 pages": "x-v2-pages/brexit.jsonl",
    "X v2 stream": "x-v2-stream/streaming_output_with_error.jsonl",
    "X v2 flattened": "x-v2-flat/flat.jsonl",
    "Zeeschuimer": "zeeschuimer/graphql_2026_items.jsonl",
    "Jetstream": "jetstream-v1/expected_v1.jsonl",
    "Mastodon": "mastodon/mastodonsocial.jsonl",
    "twarc-csv": "twarc-csv/brexit.csv",
    "rtweet": "rtweet-csv/nclgba19.csv",
}


def arrow_json(path):
    opened = igzip.open(path) if path.suffix == ".gz" else path.open("rb")
    with opened as file:
        while piece := file.read(1 << 20) + file.readline():
            pyarrow.json.read_json(pa.py_buffer(piece), pyarrow.json.ReadOptions(False, 1 << 24))


def msgspec_lines(path):
    decode = msgspec.json.Decoder().decode
    with path.open("rb", buffering=1 << 20) as file:
        for line in file:
            try:  # noqa: SIM105 (suppress would slow the yardstick)
                decode(line)
            except msgspec.DecodeError:
                pass


def msgspec_whole(path):
    msgspec.json.decode(path.read_bytes())


def arrow_csv(path):
    pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
    )


def arrow_parquet(path):
    pyarrow.parquet.ParquetFile(path).read(use_threads=False)


def written(write, table):
    buffer = io.BytesIO()
    write(table, buffer)
    return buffer.getvalue()


def cases():
    """Name, file ending, bytes and yardstick."""
    yield "plain, gzip (all of public)", ".gz", PUBLIC.read_bytes(), arrow_json
    with gzip.open(PUBLIC) as file:
        lines = list(itertools.islice(file, 120_000))
    yield "plain", "", b"".join(lines), arrow_json
    for every in (10_000, 10):
        spoiled = (line[:50] + b"\n" if at % every == 5 else line for at, line in enumerate(lines))
        yield f"plain, 1 bad line in {every:,}", "", b"".join(spoiled), msgspec_lines
    yield "plain, one JSON array", "", b"[" + b",".join(lines) + b"]", msgspec_whole
    renamed = b"".join(lines).replace(b'"text":', b'"body":').replace(b'"author":', b'"user":')
    yield "JSON with other names", "", renamed, arrow_json
    table = pa.Table.from_pylist([json.loads(line) for line in lines])
    yield "CSV", ".csv", written(pyarrow.csv.write_csv, table), arrow_csv
    yield "Parquet", "", written(pyarrow.parquet.write_table, table), arrow_parquet
    for name, sample in SAMPLES.items():
        data = (REFERENCE / "formats" / sample).read_bytes()
        start = data.index(b"\n") + 1 if sample.endswith(".csv") else 0
        body = data[start : data.rindex(b"\n") + 1]
        repeated = data[:start] + body * (MEGABYTES * 10**6 // len(body))
        yield name, Path(sample).suffix, repeated, arrow_csv if start else msgspec_lines


def seconds(*tasks):
    """The least CPU time of each task, run in turn."""
    best = [float("inf")] * len(tasks)
    for _ in range(ROUNDS):
        for index, task in enumerate(tasks):
            start = time.process_time()
            task()
            best[index] = min(best[index], time.process_time() - start)
    return best


def records_in(path):
    return sum(
        len(batch.posts)
        + len(batch.notices)
        + len(batch.receipt.rejects)
        + batch.receipt.passed.total()
        for batch in open_source(path).batches({})
    )


def row(name, count, yardstick, ours, theirs):
    ours, theirs = (took / count * 1e6 for took in seconds(ours, theirs))
    print(f"| {name} | {count:,} | {ours:.2f} | {yardstick} | {theirs:.2f} | {ours / theirs:.2f} |")


def messages():
    batch = next(open_source(PUBLIC).batches({}))
    with gzip.open(PUBLIC) as file:
        records = [line.rstrip() for line in itertools.islice(file, 30_000)]
    settings = InputSettings()
    decode = msgspec.json.Decoder().decode
    for size in (10_000, 500, 10):
        groups = [records[start : start + size] for start in range(0, len(records), size)]
        row(
            f"messages, {size:,} at a time",
            len(records),
            "msgspec",
            lambda groups=groups: all(parse_records(group, settings, str) for group in groups),
            lambda groups=groups: all(list(map(decode, group)) for group in groups),
        )
    [took] = seconds(lambda: to_records(batch))
    print(f"\nWriting messages (`to_records`): {took / len(batch.posts) * 1e6:.2f} µs a post.")


def main(wanted):
    if not PUBLIC.exists():
        sys.exit("The reference data is absent: point HUSTINGS_REFERENCE at it.")
    print(
        "| Input | Records | µs a record | Yardstick | Its µs | Ratio |\n|---|--:|--:|---|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, ending, data, yardstick in cases():
            if not wanted or any(word in name for word in wanted):
                path = Path(folder, f"input{ending}")
                path.write_bytes(data)
                library = "Arrow" if "arrow" in yardstick.__name__ else "msgspec"
                ours, theirs = partial(records_in, path), partial(yardstick, path)
                row(name, records_in(path), library, ours, theirs)
    if not wanted or "messages" in wanted:
        messages()


if __name__ == "__main__":
    main(sys.argv[1:])
