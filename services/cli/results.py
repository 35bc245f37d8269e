"""The commands that read a database."""

from pathlib import Path
from typing import Any

import click

from ...streaming.results.exports import DATABASE_EXPORTS, MODEL_EXPORTS
from . import _options


@click.command("query")
@click.argument("sql")
@_options.db
@_options.out_instead
def query_command(sql: str, db: Path, out: Path | None) -> None:
    """Run one SELECT on a database, stopped or live.

    A terminal gets a table, and a pipe gets CSV.
    """
    from ..querying import query, write_query

    if out:
        count = write_query(sql, db, out, private=True)  # they may be about people
        click.echo(f"Wrote {count:,} rows to {out}.", err=True)
    else:
        from ._tables import print_result

        print_result(query(sql, db))


# `topic_windows`, the name of the view, is taken for `topic-windows`.
@click.command("export", context_settings={"token_normalize_func": lambda s: s.replace("_", "-")})
@click.argument(
    "table", type=click.Choice([*MODEL_EXPORTS, *DATABASE_EXPORTS, "model"]), metavar="TABLE"
)
@click.option("--out", type=_options.FILE, required=True, help="A .csv, .jsonl or .parquet file.")
@click.option("--model", type=_options.FILE, help="The model file.")
@click.option("--db", type=_options.FILE, help="The database, stopped or live.")
@click.option("--width", default="1 hour", show_default=True, help="The width of a window.")
def export_command(table: str, out: Path, model: Path | None, db: Path | None, width: str) -> None:
    """Write a table to a file.

    From --model: politicians, terms. From --db: citizens, citizen-parties, posts, topics, ingest,
    rejects, gaps, alerts, editions, trackers, tracker-topics, and by window: windows,
    topic-windows, party-windows, tracker-windows, share-of-voice, distribution, volume. `model`
    writes a model file with the edition in force.
    """
    from ..querying import export

    rows = export(table, out, db=db, model=model, width=width)
    click.echo(f"Wrote {rows:,} rows to {out}.", err=True)


@click.command("report")
@_options.db
@click.option("--model", type=_options.FILE, help="The run's model, whose seeds are the survey.")
@_options.since
@_options.until
@click.option("--out", type=_options.FILE, help="The HTML page to write.")
@click.option(
    "--tables",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder in which to write each table as CSV.",
)
@click.option("--title", help="The page's heading.")
@click.option(
    "--balance/--no-balance",
    default=True,
    help="Weigh each audience to its politicians' mix of parties (the default).",
)
@click.option(
    "--parties/--no-parties",
    default=None,
    help="Make each party's politicians a corpus; by default, if there is no other.",
)
@_options.config
def report_command(
    out: Path | None, tables: Path | None, config: Path | None, **options: Any
) -> None:
    """Compare what politicians and the public talk about.

    The database may be stopped or live.
    """
    if not out and not tables:
        raise click.UsageError("Give --out for the page, --tables for its tables, or both.")
    from ...schemas.settings import Settings
    from ..reporting import report

    for note in report(out=out, tables=tables, settings=Settings.load(config), **options).notes:
        click.echo(note, err=True)
    click.echo(f"Wrote {' and '.join(str(path) for path in (out, tables) if path)}.", err=True)


@click.command("words")
@_options.db
@click.option(
    "--by",
    default="",
    metavar="NAME,...",
    help="Any of hour, topic, area, role, party, platform, side.",
)
@_options.since
@_options.until
@click.option("--top", type=click.IntRange(min=1), help="Keep this many words of each group.")
@click.option("--out", type=_options.FILE, required=True, help="A .csv, .jsonl or .parquet file.")
@click.option(
    "--tracker", multiple=True, help="Instead, each side's words in this tracker's posts."
)
@_options.config
def words_command(
    out: Path, tracker: tuple[str, ...], config: Path | None, db: Path, **options: Any
) -> None:
    """Write how often each word was used.

    It counts every whole hour that the period touches.
    """
    if not tracker:
        from ..words import word_counts

        rows = len(word_counts(db, out=out, **options))
    elif options.pop("by") not in ("", "side") or options.pop("top"):
        raise click.UsageError("--tracker lists the top words by side. Leave out --by and --top.")
    else:
        from ...schemas.settings import Settings
        from ...streaming.export import write_table
        from ..destinations import check_table_destination
        from ..tracking import tracker_words

        check_table_destination(out, db)
        rows = write_table(tracker_words(tracker, db, Settings.load(config), **options), out)
    click.echo(f"Wrote {rows:,} rows to {out}.", err=True)
