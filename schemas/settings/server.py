"""The `[server]` table."""

from typing import Annotated

from pydantic import Field, SecretStr

from .section import Section

Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


class ServerSettings(Section):
    """The dashboard and the HTTP API."""

    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. Any but a loopback address needs a token."""
    port: int = Field(default=8765, ge=0, le=65535)
    """0 picks a free port."""
    token: SecretStr | None = None
    """Every request for data must then carry it. `HUSTINGS_TOKEN` in the environment takes its
    place."""
    title: str = "Election night"
    """The dashboard's headline."""
    notice: str | None = None
    """A label beside the headline and on every chart, such as `Simulated data`."""
    party_colours: dict[str, Colour] = Field(default_factory=dict)
    """By party, such as `{ D = "#2166ac", R = "#b2182b" }`. The leftmost and rightmost parties'
    colours also stand for left and right."""
    max_body_mb: float = Field(default=8, gt=0)
    """The largest request body."""
