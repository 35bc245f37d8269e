"""`hustings alerts`."""

import sys
from pathlib import Path

import click

from . import _options


@click.group("alerts")
def command() -> None:
    """Try out alert rules and destinations."""


@command.command("test")
@_options.config
@click.option("--webhook", multiple=True, metavar="URL", help="Also send it here.")
def test(config: Path | None, webhook: tuple[str, ...]) -> None:
    """Send a test alert to each destination."""
    from ...schemas.settings import Settings
    from ..alerts import send_test_alert

    settings = Settings.load(config)
    failures = send_test_alert(
        settings.updated(alerts={"webhooks": [*settings.alerts.webhooks, *webhook]})
    )
    for name, failure in failures.items():
        click.echo(f"{name}: {f'failed ({failure})' if failure else 'delivered'}")
    if any(failures.values()):
        raise click.ClickException("The test alert did not arrive. Check the address and receiver.")


@command.command("backtest")
@_options.db
@_options.config
@click.option("--out", type=_options.FILE, help="A .csv, .jsonl or .parquet file to write instead.")
def backtest(db: Path, config: Path | None, out: Path | None) -> None:
    """List the alerts that the rules raise on a stored night. Nothing is sent or stored.

    A terminal gets a table, and a pipe gets CSV.
    """
    from ...schemas.settings import Settings
    from ...streaming.alerts.table import alerts_table
    from ...streaming.export import csv_bytes, write_table
    from .. import alerts

    found = alerts.backtest(db, Settings.load(config))
    rows = alerts_table(found)
    if out:
        write_table(rows, out)
    elif not sys.stdout.isatty():
        click.echo(csv_bytes(rows), nl=False)
    elif found:
        import rich

        from ._tables import as_table

        rich.print(as_table(rows.select(["rule", "title", "message"])))
    click.echo(f"Alerts: {len(found):,}. Nothing was sent.", err=True)
