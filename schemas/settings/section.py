"""The base of every table in the settings file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelt key is an error, and a docstring under a field is its documentation."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
