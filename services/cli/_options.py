"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)

config = click.option("--config", type=FILE, help="A TOML settings file.")
db = click.option("--db", type=FILE, required=True, help="The DuckDB database.")
