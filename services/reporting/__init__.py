"""Reports on a run, on a fit and on a validation: tables, and pages that show them."""

from pathlib import Path

from ...models.model import Model
from ...schemas.errors import SettingsError
from ...streaming.export import write_table
from ..destinations import check_page_ending
from .analysis import Report, analyse
from .period import Moment, Period
from .words import word_counts

__all__ = ["Report", "report", "word_counts"]


def report(
    db: Path | str,
    model: Model | Path | str | None = None,
    *,
    since: Moment = None,
    until: Moment = None,
    balance: bool = True,
    title: str | None = None,
    out: Path | str | None = None,
    tables: Path | str | None = None,
) -> Report:
    """Compare the corpora of a stopped or live database.

    Args:
        model: The run's model, whose seeds stand as the survey.
        since, until: The period; in UTC unless they have an offset.
        balance: Weigh each audience to its politicians' mix of parties.
        out: The HTML page to write.
        tables: A folder in which to write each table as CSV.
    """
    check_page_ending(out)
    period = Period.of(since, until)
    if isinstance(model, Path | str):
        model = Model.load(model)
    found = analyse(Path(db), model, period, balance)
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
