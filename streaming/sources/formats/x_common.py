"""What X's three kinds of JSON share."""

import re

from ..times import MONTHS
from .base import Fields, Id

REPOST_PREFIX = re.compile(r"^RT @(?P<handle>\w+): ?")
MONTH_NUMBERS = {name.title(): f"{number:02}" for name, number in MONTHS.items()}


class Mention(Fields):
    id_str: str | None = None
    screen_name: str | None = None


class Entities(Fields):
    user_mentions: list[Mention] | None = None


def mentioned(entities: Entities | None) -> list[str] | None:
    if not entities or not entities.user_mentions:
        return None
    return [
        name for user in entities.user_mentions for name in (user.id_str, user.screen_name) if name
    ]


def iso_time(written: str | None) -> str | None:
    """
    >>> iso_time("Thu Jul 28 16:10:07 +0000 2022")
    '2022-07-28T16:10:07+0000'
    """
    if written and len(written) == 30 and (month := MONTH_NUMBERS.get(written[4:7])):
        return f"{written[26:]}-{month}-{written[8:10]}T{written[11:19]}{written[20:25]}"
    return written


def first_version(id: Id, history: list[Id] | None) -> tuple[Id, int | None]:
    """Each edit has a new id. A post goes by its first, and by how many edits came since."""
    if not history or len(history) == 1:
        return id, None
    return history[0], history.index(id) if id in history else len(history)


def without_prefix(text: str | None) -> tuple[str | None, str | None]:
    """The clipped words of a repost whose original is absent, and the handle before them."""
    prefix = REPOST_PREFIX.match(text or "")
    return (prefix.string[prefix.end() :], prefix[1]) if prefix else (text, None)
