"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)

config = click.option("--config", type=FILE, help="A TOML settings file.")
db = click.option("--db", type=FILE, required=True, help="The DuckDB database.")
out_instead = click.option(
    "--out", type=FILE, help="A .csv, .jsonl or .parquet file to write instead."
)
since = click.option(
    "--since", metavar="TIME", help="Such as 2024-11-05T20:30; in UTC unless it has an offset."
)
until = click.option("--until", metavar="TIME", help="The end, which is not itself included.")
