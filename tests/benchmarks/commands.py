"""Every command and its Python function, on a tiny and a large input:
python -m tests.benchmarks.commands

A command's time includes its start-up, and a function's does not. Kafka's rows need Java.
"""

import csv
import os
import subprocess
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from hustings import services
from hustings.services import Model, Settings
from hustings.services.cli import main as command_line
from hustings.services.demo import demo

from tests.benchmarks.processes import HUSTINGS, hustings, timed
from tests.benchmarks.tweets import TINY, prepared, read, write
from tests.reference import reference
from tests.services.alerts.receiver import SECRET, Receiver
from tests.streaming.kafka.broker import Broker
from tests.streaming.kafka.pipeline import Pipeline, stop

EXPLAINED = 10_000  # posts at most, read as one author's
ANY_PORT = Settings().updated(server={"port": 0})

# Each of the next functions yields jobs: a name, the command's arguments, and the same in Python.
# In place of the arguments there may be a function that runs the command.


def with_models(folder, model, public, speeches):
    roster, seeds = (
        reference("data/us2020/politicians.csv"),
        reference("data/seeds/crs_bills.jsonl.gz"),
    )
    spoken, out = write(folder / "speeches.jsonl", speeches), folder / "fitted.model"
    yield (
        "fit",
        [spoken, "--politicians", roster, "--order", "D,R", "--seeds", seeds, "--out", out],
        lambda: services.fit(spoken, roster, "D,R", seeds=seeds, out=out),
    )
    labels, source = reference("data/us2020/citizen_labels.csv"), folder / "posts.jsonl"
    yield (
        "validate",
        [source, "--model", model, "--reference", labels],
        lambda: services.validate(model, labels, source),
    )
    texts = [post["text"].replace("\n", " ") for post in public[:EXPLAINED]]
    yield (
        "explain",
        lambda: hustings("explain", "-", "--model", model, input="\n".join(texts)),
        lambda: Model.load(model).explain(*texts),
    )
    yield (
        "export terms",
        ["--model", out, "--out", folder / "terms.csv"],
        lambda: services.export("terms", folder / "terms.csv", model=out),
    )


def with_databases(folder, model, public):
    """The commands and the functions each have a database of their own."""
    source, db, own = (
        folder / "posts.jsonl",
        folder / "python.duckdb",
        ["--db", folder / "cli.duckdb"],
    )
    for name in ("run", "run, again"):
        yield name, [source, "--model", model, *own], lambda: services.run(source, db, model)
    yield "run, on dicts", None, lambda: services.run(public, folder / "dicts.duckdb", model)
    yield "query, every minute", ["FROM minutes", *own], lambda: services.query("FROM minutes", db)
    for table, ending in [
        ("citizens", "csv"),
        ("posts", "csv"),
        ("posts", "jsonl"),
        ("posts", "parquet"),
        ("topic-windows", "csv"),
    ]:
        out = folder / f"exported-{table}.{ending}"
        yield (
            f"export {table}, as {ending}",
            [*own, "--out", out],
            lambda table=table, out=out: services.export(table, out, db=db),
        )
    page, words, author = folder / "report.html", folder / "words.csv", public[0]["author"]
    yield (
        "report",
        [*own, "--model", model, "--out", page],
        lambda: services.report(db, model, out=page),
    )
    yield "words", [*own, "--out", words], lambda: services.word_counts(db, out=words)
    yield "alerts backtest", own, lambda: services.backtest(db)
    yield "serve, to start and stop", lambda: serve_by_command(own), lambda: serve_in_python(db)
    yield "rename", ["0", "Farms", *own], lambda: services.rename(0, "Farms", db)
    yield "forget", [author, *own], lambda: services.forget(author, db)


def with_kafka(folder, model, broker):
    source = folder / "posts.jsonl"
    with (
        Pipeline(broker, folder / "cli", model=model) as cli,
        Pipeline(broker, folder / "python", model=model) as python,
    ):

        def by_command():
            process = cli.spawn("all")
            cli.settle()
            stop(process)

        def in_python():
            with python.running():
                python.settle()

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
    uncompiled = os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    yield "demo, first use", lambda: hustings("demo", "--exit", env=uncompiled), None
    yield "demo", ["--exit"], demo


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


def main(root):
    (model, public), speeches = prepared(root), read("data/us2020/congress.jsonl.gz")
    sizes = {
        "tiny": (tiny(public, "data/us2020/citizen_labels.csv"), speeches[: 10 * TINY]),
        "large": (public, speeches),
    }
    costs = defaultdict(list)
    for size, (posts, spoken) in sizes.items():
        (folder := root / size).mkdir()
        write(folder / "posts.jsonl", posts)
        for jobs in with_models(folder, model, posts, spoken), with_databases(folder, model, posts):
            for name, seconds in measure(jobs):
                costs[name].append(seconds)
    with Broker(root / "broker") as broker:
        for size in sizes:
            for name, seconds in measure(with_kafka(root / size, model, broker)):
                costs[name].append(seconds)

    print("| Seconds | Command, tiny | Large | Python, tiny | Large |\n|---|--:|--:|--:|--:|")
    for name, (small, large) in costs.items():
        show(name, small[0], large[0], small[1], large[1])
    for name, (command, function) in measure(with_no_input(root)):
        show(name, command, None, function, None)
        costs[name] = []
    timed_commands = {name.split()[0].rstrip(",") for name in costs}
    assert timed_commands >= set(command_line.list_commands(None)), "a command has no row"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
