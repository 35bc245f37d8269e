"""Every command and its Python function, on inputs of each size:
python -m tests.benchmarks.commands [tiny] [usual] [tenfold]

The usual input is `us2020`. A command's time includes its start-up, and a function's does not.
Kafka's rows need Java.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path

from hustings import services
from hustings.services import Model, Settings
from hustings.services.cli import main as command_line
from hustings.services.demo import demo
from hustings.streaming.results.exports import DATABASE_EXPORTS, MODEL_EXPORTS

from tests.benchmarks.processes import HUSTINGS, hustings, timed
from tests.benchmarks.tweets import TINY, prepared, read, write
from tests.reference import reference
from tests.services.alerts.receiver import SECRET, Receiver
from tests.services.test_collecting import POLITICIANS, bluesky_server
from tests.streaming.kafka.broker import Broker
from tests.streaming.kafka.pipeline import Pipeline, stop

SIZES = {"tiny": 0, "usual": 1, "tenfold": 10}
EXPLAINED = 10_000  # posts at most, read as one author's
CATCH_UP_SECONDS = 600
ANY_PORT = Settings().updated(server={"port": 0})

# Each of the next functions yields jobs: a name, the command's arguments, and the same in Python.
# In place of the arguments there may be a function that runs the command.


def with_models(folder, model):
    roster, seeds = (
        reference("data/us2020/politicians.csv"),
        reference("data/seeds/crs_bills.jsonl.gz"),
    )
    source, spoken, coded = (folder / f"{name}.jsonl" for name in ("posts", "speeches", "coded"))
    fitted, out = folder / "fitted.model", folder / "result.csv"
    yield "inspect", [source], lambda: services.inspect(source)
    yield (
        "fit",
        [spoken, "--politicians", roster, "--order", "D,R", "--seeds", seeds, "--out", fitted],
        lambda: services.fit(spoken, roster, "D,R", seeds=seeds, out=fitted),
    )
    labels = reference("data/us2020/citizen_labels.csv")
    yield (
        "validate, people",
        [source, "--model", model, "--reference", labels],
        lambda: services.validate(model, labels, source),
    )
    yield (
        "validate, areas",
        ["--model", model, "--reference", coded],
        lambda: services.validate(model, coded),
    )
    yield (
        "scores",
        [source, "--model", model, "--width", "1 week", "--out", out],
        lambda: services.author_scores(source, model, "1 week", out=out),
    )
    with source.open("rb") as file:
        texts = [json.loads(line)["text"].replace("\n", " ") for line in islice(file, EXPLAINED)]
    yield (
        "explain",
        lambda: hustings("explain", "-", "--model", model, input="\n".join(texts)),
        lambda: Model.load(model).explain(*texts),
    )
    for table in MODEL_EXPORTS:
        yield (
            f"export {table}",
            ["--model", fitted, "--out", out],
            partial(services.export, table, out, model=fitted),
        )


def with_databases(folder, model):
    """The commands and the functions each have a database of their own."""
    source, db, own = (
        folder / "posts.jsonl",
        folder / "python.duckdb",
        ["--db", folder / "cli.duckdb"],
    )
    for name in ("run", "run, again"):
        yield name, [source, "--model", model, *own], lambda: services.run(source, db, model)
    yield "run, on dicts", None, partial(run_on_dicts, source, folder / "dicts.duckdb", model)
    for name in ("biden", "trump"):
        yield (
            f"track, {name}",
            [name, name, "--group", "race", *own],
            partial(services.track, name, name, db, group="race"),
        )
    yield from reading(folder, model, db, own)
    yield from editing(folder, db, own)


def reading(folder, model, db, own):
    yield "query, every minute", ["FROM minutes", *own], lambda: services.query("FROM minutes", db)
    endings = [("posts", "jsonl"), ("posts", "parquet"), ("model", "model")]
    for table, ending in [*((table, "csv") for table in DATABASE_EXPORTS), *endings]:
        out = folder / f"exported-{table}.{ending}"
        yield (
            f"export {table}, as {ending}",
            [*own, "--out", out],
            partial(services.export, table, out, db=db),
        )
    page, words, copy = folder / "report.html", folder / "words.csv", folder / "backup.duckdb"
    yield (
        "report",
        [*own, "--model", model, "--out", page],
        lambda: services.report(db, model, out=page),
    )
    yield "words", [*own, "--out", words], lambda: services.word_counts(db, out=words)
    yield (
        "words, by topic and side",
        [*own, "--by", "topic,side", "--out", words],
        lambda: services.word_counts(db, "topic,side", out=words),
    )
    yield (
        "words, of a tracker",
        [*own, "--tracker", "biden", "--out", words],
        lambda: services.tracker_words("biden", db),
    )
    yield "alerts backtest", own, lambda: services.backtest(db)
    yield "serve, to start and stop", lambda: serve_by_command(own), lambda: serve_in_python(db)
    yield "backup", [*own, "--out", copy], lambda: services.backup(db, copy)


def editing(folder, db, own):
    yield "rename", ["0", "Farms", *own], lambda: services.rename(0, "Farms", db)
    yield "undo", own, lambda: services.undo(db)
    stories = services.query("FROM topics WHERE NOT known AND born_at IS NOT NULL LIMIT 2", own[1])
    if len(stories) == 2:  # a tiny input has none
        story, into = stories["topic"].to_pylist()
        yield "merge", [story, into, *own], lambda: services.merge(story, into, db)
        yield "hide", [into, *own], lambda: services.hide(into, db)
    yield "untrack", ["trump", *own], lambda: services.untrack("trump", db)
    with (folder / "posts.jsonl").open("rb") as file:
        author = json.loads(file.readline())["author"]
    yield "forget", [author, *own], lambda: services.forget(author, db)
    newer = folder / "fitted.model"
    yield "update", [*own, "--model", newer], lambda: services.update(newer, db)


def with_kafka(folder, model, broker):
    source = folder / "posts.jsonl"
    with (
        Pipeline(broker, folder / "cli", model=model) as cli,
        Pipeline(broker, folder / "python", model=model) as python,
    ):

        def by_command():
            process = cli.spawn("all")
            cli.settle(CATCH_UP_SECONDS)
            stop(process)

        def in_python():
            with python.running():
                python.settle(CATCH_UP_SECONDS)

        config = ["--config", cli.config]
        yield "publish", [source, *config], lambda: services.publish(source, python.settings)
        yield "run, on Kafka, to start, catch up and stop", by_command, in_python
        yield "status, which watches for 2 s", config, lambda: services.status(python.settings)


def with_no_input(folder):
    yield "--help", [], None
    os.environ["HUSTINGS_WEBHOOK_SECRET"] = SECRET
    with closing(Receiver().start()) as receiver:
        hooked = Settings().updated(alerts={"webhooks": [receiver.url]})
        yield "alerts test", ["--webhook", receiver.url], lambda: services.send_test_alert(hooked)
    with bluesky_server() as bluesky:  # the real one's rate limit sets the pace
        listed, out = write(folder / "listed.jsonl", POLITICIANS), folder / "collected.jsonl"
        (config := folder / "api.toml").write_text(f'input.bluesky_api = "{bluesky.address}"')
        yield (
            "collect bluesky, 24 accounts on loopback",
            ["--politicians", listed, "--since", "2024-01-01", "--out", out, "--config", config],
            lambda: bluesky.collect(listed, "2024-01-01", out.with_stem("again")),
        )
    uncompiled = os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    yield "demo, first use", lambda: hustings("demo", "--exit", env=uncompiled), None
    yield "demo", ["--exit"], demo


def run_on_dicts(source, db, model):
    with source.open("rb") as file:
        services.run(map(json.loads, file), db, model)


def serve_by_command(options):
    command = [HUSTINGS, "serve", *options, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "Dashboard" in process.stdout.readline()
        process.terminate()


def serve_in_python(db):
    with services.serve(db, settings=ANY_PORT):
        pass


def measure(jobs):
    """Each job's name, and its seconds as a command and in Python."""
    for name, command, function in jobs:
        if isinstance(command, list):
            seconds = hustings(*name.partition(",")[0].split(), *command).seconds
        else:
            seconds = command and timed(command)
        yield name, (seconds, function and timed(function))


def show(name, *seconds):
    cells = ("" if each is None else f"{each:.2f}" for each in seconds)
    words, comma, detail = name.partition(",")
    print(f"| `{words}`{comma}{detail} | {' | '.join(cells)} |", flush=True)


def tiny(posts, table):
    """The first posts by those whom a table names, so that there is something to fit or check."""
    with reference(table).open() as file:
        named = {row["author"] for row in csv.DictReader(file)}
    return [post for post in posts if post["author"] in named][:TINY]


def write_inputs(folder, times, public):
    """So many times the usual ones, each time a year later and by other citizens; or tiny ones."""
    speeches, coded = read("data/us2020/congress.jsonl.gz"), read("data/seeds/crs_bills.jsonl.gz")
    if not times:
        public = tiny(public, "data/us2020/citizen_labels.csv")
        speeches, coded = speeches[: 10 * TINY], coded[:: len(coded) // TINY]
    write(folder / "coded.jsonl", coded * max(times, 1))
    for name, posts in {"posts": public, "speeches": speeches}.items():
        data = write(folder / f"{name}.jsonl", posts).read_bytes()
        with (folder / f"{name}.jsonl").open("wb") as file:
            for back in reversed(range(1, times)):
                copy = data.replace(b'{"id":"', b'{"id":"%d-' % back)
                copy = copy.replace(b'","author":"u', b'","author":"u%d' % back)
                file.write(copy.replace(b'"created_at":"2020', b'"created_at":"%d' % (2020 - back)))
            file.write(data)


def main(root, sizes):
    model, public = prepared(root)
    costs = defaultdict(dict)
    with Broker(root / "broker") as broker:
        for size in sizes:
            (folder := root / size).mkdir()
            write_inputs(folder, SIZES[size], public)
            jobs = with_models(folder, model), with_databases(folder, model)
            for name, seconds in measure(chain(*jobs, with_kafka(folder, model, broker))):
                costs[name][size] = seconds

    headings = [f"{way}, {size}" for way in ("Command", "Python") for size in sizes]
    print(f"| Seconds | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for name, seconds in costs.items():
        show(name, *(seconds.get(size, [None] * 2)[way] for way in (0, 1) for size in sizes))
    others = [None] * (len(sizes) - 1)
    for name, (command, function) in measure(with_no_input(root)):
        show(name, command, *others, function, *others)
        costs[name] = {}
    untimed = {*command_line.list_commands(None)} - {name.split()[0].rstrip(",") for name in costs}
    assert not untimed or sizes == ["tiny"], f"no row for {untimed}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), sys.argv[1:] or [*SIZES])
