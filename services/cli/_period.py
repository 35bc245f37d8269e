"""The options that choose a period."""

import click

since = click.option(
    "--since", metavar="TIME", help="Such as 2024-11-05T20:30; in UTC unless it has an offset."
)
until = click.option("--until", metavar="TIME", help="The end, which is not itself included.")
