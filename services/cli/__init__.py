"""The `hustings` command.

Each module here defines one `command`, named after the module. They import the heavy parts of
Hustings inside their functions, so that `--help` answers at once.
"""

import gc
import importlib
import pkgutil
from typing import Any

import click

from ...schemas.errors import HustingsError
from . import _process


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(__path__)
        return [module.name for module in modules if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f".{cmd_name}", __name__).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HustingsError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hustings")
def main() -> None:
    """Live election monitoring: what people are talking about, and from which side."""


def launch() -> None:
    """The installed command."""
    _process.take_over()
    try:
        with _process.tidy_ending():
            main()
    finally:
        gc.freeze()  # or Python would search all its objects for cycles on the way out
