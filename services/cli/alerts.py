"""`hustings alerts`."""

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
@_options.out_instead
def backtest(db: Path, config: Path | None, out: Path | None) -> None:
    """List the alerts that the rules raise on a stored night.

    Nothing is sent or stored. A terminal gets a table, and a pipe gets CSV.
    """
    from ...schemas.settings import Settings
    from ...streaming.export import write_table
    from ...streaming.store.alerts import alerts_table
    from .. import alerts
    from ..destinations import check_table_destination
    from ._tables import print_result

    if out:
        check_table_destination(out, db)
    rows = alerts_table(alerts.backtest(db, Settings.load(config)))
    if out:
        write_table(rows, out)
    else:
        print_result(rows, ["rule", "title", "message"])
    click.echo(f"Alerts: {len(rows):,}. Nothing was sent.", err=True)
