"""Live feeds."""

from ....schemas.errors import InputError
from ....schemas.settings.input import InputSettings
from ..base import Part


def open_feed(name: str, settings: InputSettings) -> Part:
    raise InputError(f"{name} is not a feed that Hustings knows.")
