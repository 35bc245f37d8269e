"""The base of every table in the settings file."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

# No shell reads the file. Unlike Path's method, this leaves an unknown ~name alone.
File = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111


class Section(BaseModel):
    """A misspelt key is an error, and a docstring under a field is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
