"""The `hustings` command.

A function here whose name ends in `command` is one of its commands. They import the heavy parts of
Hustings inside their bodies, so that `--help` answers at once.
"""

import importlib
import pkgutil
from typing import Any

import click

from ...schemas.errors import HustingsError
from . import _process


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HustingsError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hustings")
def main() -> None:
    """Live election monitoring: what people are talking about, and from which side."""


for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        for _name, _value in vars(importlib.import_module(f".{_module.name}", __name__)).items():
            if _name.endswith("command"):
                main.add_command(_value)


def launch() -> None:
    """The installed command."""
    _process.take_over()
    with _process.quick_exit(), _process.tidy_ending():
        main()
