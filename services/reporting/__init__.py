"""Reports on a run, on a fit and on a validation: tables, and pages that show them."""

from pathlib import Path

from ...models.model import Model
from ...schemas.errors import SettingsError
from ...schemas.settings import Settings
from ...streaming.export import write_table
from ...streaming.results.periods import Bounds, Moment
from ..control import reading
from ..destinations import check_page_ending
from ..tracking import tracker_words
from .analysis import Report, analyse
from .trackers import largest

__all__ = ["Report", "report"]


def report(
    db: Path | str,
    model: Model | Path | str | None = None,
    *,
    since: Moment = None,
    until: Moment = None,
    balance: bool = True,
    parties: bool | None = None,
    title: str | None = None,
    out: Path | str | None = None,
    tables: Path | str | None = None,
    settings: Settings | None = None,
) -> Report:
    """Compare the corpora of a stopped or live database.

    Args:
        model: The run's model, whose seeds stand as the survey.
        since, until: The period; in UTC unless they have an offset. An end that is not given
            is that of the dates which the corpora share.
        balance: Weigh each audience to its politicians' mix of parties.
        parties: Make each party's politicians a corpus; by default, if there is no other.
        out: The HTML page to write.
        tables: A folder in which to write each table as CSV.
        settings: Where the database's key is, which the trackers' words need.
    """
    check_page_ending(out)
    bounds = Bounds.of(since, until)
    if isinstance(model, Path | str):
        model = Model.load(model)
    with reading(db) as reader:
        found = analyse(reader.ask, reader.rows, model, bounds, balance, parties)
    if found.timeline and (names := [row["tracker"] for row in largest(found.tables["trackers"])]):
        since, until, *_ = found.timeline
        try:
            found.tables["tracker_words"] = tracker_words(
                names, db, settings, since=since, until=until
            )
        except SettingsError as error:
            found.notes.append(f"The trackers' words are left out. {error}")
    if tables is not None:
        try:
            Path(tables).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(
                f"Cannot make {tables}: {error.strerror}. Check --tables."
            ) from None
    if out is not None:
        from .report_page import write_report

        write_report(found, title or "Who talks about what", Path(out))
    if tables is not None:
        for name, table in found.tables.items():
            write_table(table, Path(tables) / f"{name}.csv")
    return found
