"""The commands that change a database."""

from pathlib import Path

import click

from . import _options


@click.command("forget")
@click.argument("author")
@_options.db
@_options.config
def forget_command(author: str, db: Path, config: Path | None) -> None:
    """Remove a person, and keep their later posts out.

    AUTHOR is the author of their posts, or their pseudonym.
    """
    from ...schemas.settings import Settings
    from ..editing import forget

    click.echo(f"Forgotten. Posts removed: {forget(author, db, Settings.load(config)):,}.")


@click.command("rename")
@click.argument("topic")
@click.argument("label")
@_options.db
def rename_command(topic: str, label: str, db: Path) -> None:
    """Give a TOPIC, named by its id or label, a new LABEL."""
    from ..editing import rename

    click.echo(rename(topic, label, db).told())


@click.command("merge")
@click.argument("story")
@click.argument("into")
@_options.db
def merge_command(story: str, into: str, db: Path) -> None:
    """Count a STORY's posts, past and future, under the story INTO. Name each by id or label."""
    from ..editing import merge

    click.echo(merge(story, into, db).told())


@click.command("hide")
@click.argument("story")
@_options.db
def hide_command(story: str, db: Path) -> None:
    """Take a STORY, named by its id or label, out of every view."""
    from ..editing import hide

    click.echo(hide(story, db).told())


@click.command("undo")
@click.argument("edit", type=click.IntRange(1), required=False)
@_options.db
def undo_command(edit: int | None, db: Path) -> None:
    """Take back the last rename, merge or hide, or the one numbered EDIT in the view `edits`."""
    from ..editing import undo

    click.echo(undo(db, edit).told())


@click.command("backup")
@_options.db
@click.option("--out", type=_options.FILE, required=True, help="The copy to write.")
@_options.config
def backup_command(db: Path, out: Path, config: Path | None) -> None:
    """Copy a database, stopped or live, as of one commit."""
    from ...schemas.settings import Settings
    from ..editing import backup

    backup(db, out, Settings.load(config))
    click.echo(f"Wrote {out}. Keep the key and the model too: a run needs them.", err=True)


@click.command("track")
@click.argument("name")
@click.argument("query")
@_options.db
@click.option(
    "--group", metavar="NAME", help="Compare its share of voice with this group's others."
)
@_options.config
def track_command(name: str, query: str, db: Path, group: str | None, config: Path | None) -> None:
    """Count the posts that match a QUERY, past and future.

    A query has words, "phrases", prefix*, #tags, politicians' @accounts, OR, AND, NOT and brackets.
    Put it in single quotes. The database may be stopped or live.
    """
    from ...schemas.settings import Settings
    from ..tracking import track
    from ._tables import say

    saved = track(name, query, db, Settings.load(config), group=group)
    since = (
        f" since {saved.since:%Y-%m-%d %H:%M} UTC, as far back as it reaches" if saved.since else ""
    )
    say(f"{saved.tracker} looks for: {saved.reading}", f"Posts: {saved.posts:,}{since}.")


@click.command("untrack")
@click.argument("name")
@_options.db
@_options.config
def untrack_command(name: str, db: Path, config: Path | None) -> None:
    """Remove a tracker and its figures."""
    from ...schemas.settings import Settings
    from ..tracking import untrack

    untrack(name, db, Settings.load(config))


@click.command("update")
@_options.db
@click.option("--model", type=_options.FILE, required=True, help="With the same text settings.")
@_options.config
def update_command(db: Path, model: Path, config: Path | None) -> None:
    """Give a database, stopped or live, a new model, and rescore everybody."""
    from ...schemas.settings import Settings
    from ..editing import update

    click.echo(f"Updated. Edition {update(model, db, Settings.load(config))} is in force.")
