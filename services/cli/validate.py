"""`hustings validate`."""

from pathlib import Path
from typing import Any

import click

from . import _options
from ._input import file_options


@click.command("validate")
@click.argument("posts", nargs=-1)
@click.option("--model", type=_options.FILE, required=True, help="The model file.")
@click.option(
    "--reference",
    type=_options.FILE,
    required=True,
    help="A table of author,reference (a position) or author,party; optionally also group.",
)
@click.option("--column", metavar="NAME", help="The reference's column, if it has another name.")
@click.option("--follows", type=_options.FILE, help="A table of follower,followed.")
@click.option(
    "--sample",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    help="The most people on whom the Wordfish baselines run.",
)
@click.option("--out", type=_options.FILE, help="Write the table as .csv, .jsonl or .parquet.")
@click.option("--report", type=_options.FILE, help="Write the table and figures as an HTML page.")
@click.option(
    "--save-blend",
    type=_options.FILE,
    metavar="MODEL",
    help="Write a copy of the model that blends with the cross-validated λ.",
)
@_options.config
@file_options
def command(
    posts: tuple[str, ...],
    out: Path | None,
    report: Path | None,
    save_blend: Path | None,
    config: Path | None,
    input: dict[str, Any],
    **options: Any,
) -> None:
    """Check a model against known positions or parties.

    POSTS are by the people of --reference. The model's own politicians need none.
    """
    from ...schemas.settings import Settings
    from ...streaming.export import write_table
    from ..destinations import check_destination, check_model_destination, check_page_ending
    from ..querying import check_table_destination
    from ..validating import validate
    from ._tables import print_table, say

    inputs = (posts, config, *options.values())
    check_destination(out, *inputs)
    if out:
        check_table_destination(out, None)
    check_destination(report, *inputs)
    check_page_ending(report)
    check_model_destination(save_blend, out, report, *inputs)
    settings = Settings.load(config).updated(input=input)
    result = validate(posts=list(posts), settings=settings, **options)
    print_table(result.table(), floats="z.3f")
    say("", *result.notes)
    blended = result.blended_model() if save_blend else None  # it may be refused
    if out:
        write_table(result.table(), out)
    if blended and save_blend:
        blended.save(save_blend)
    if report:
        result.write_report(report)
