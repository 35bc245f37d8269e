"""A look at a file's first records, for faults that would spoil all of them."""

import itertools
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .drafts import ROUNDED_REMEDY, Draft
from .times import date_orders

# A spreadsheet keeps 15 digits and fills the rest with zeros.
LONG_NUMBER, ZERO_FILLED = r"^\d{16,19}$", r"^\d{15}0+$"
OBJECT = r"""^\{\s*["']\w+["']:"""  # as a data frame writes a nested value
TELLING_ZEROS = 9  # one chance in a billion for true ids


def inspect(
    first: Draft, rest: Iterable[Draft], name: str, settings: InputSettings
) -> InputSettings:
    """The settings to read the file with. `rest` is read only while dates are in doubt."""
    for table in first.posts:
        for column in ("id", "author"):
            if is_zero_filled(table[column]):
                raise InputError(f"{name}: the {column} {ROUNDED_REMEDY}.")
            if pc.any(pc.match_substring_regex(table[column][:1], OBJECT)).as_py():
                raise InputError(
                    f"{name}: the {column} is a whole object, written as text. Read the JSON that "
                    f"it came from, or name another column with --columns {column}=NAME."
                )
    if settings.dates is None:
        orders: set[str] = set()
        for draft in itertools.chain([first], rest):
            for table in draft.posts:
                orders |= date_orders(table["created_at"].combine_chunks())
            if orders != {"either"}:
                break
        if len(shown := orders - {"either"}) == 1:
            settings = settings.model_copy(update={"dates": shown.pop()})
        elif "either" in orders:
            raise InputError(
                f"{name} has dates like 03/11/2020, which could have the day or the month first. "
                "Pass --dates dmy or --dates mdy."
            )
    return settings


def refuse_if_hopeless(first: Draft, settings: InputSettings) -> None:
    """Stop at once if every record is rejected, and an option would put that right."""
    batch = first.finish(settings)
    if not (len(batch.posts) or len(batch.notices) or batch.receipt.passed):
        for reject in batch.receipt.rejects:
            if " --" in reject.reason:
                raise InputError(f"{reject.place}: {reject.reason}.")


def is_zero_filled(ids: pa.ChunkedArray) -> bool:
    long = ids.filter(pc.match_substring_regex(ids, LONG_NUMBER)).unique()
    if not pc.all(pc.match_substring_regex(long, ZERO_FILLED)).as_py():
        return False
    return sum(len(id) - 15 for id in long.to_pylist()) >= TELLING_ZEROS
