"""The `[server]` table."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from .section import Section

Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


def _origin(site: str) -> str:
    if not re.fullmatch(r"https?://(\*\.)?[A-Za-z0-9.-]+(:[0-9]+)?/?", site):
        raise ValueError("write a site with no path, such as https://news.example")
    return site.removesuffix("/")


Site = Annotated[str, AfterValidator(_origin)]


class ServerSettings(Section):
    """The dashboard and the HTTP API."""

    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. Any but a loopback address needs a token."""
    port: int = Field(default=8765, ge=0, le=65535)
    """0 picks a free port."""
    token: SecretStr | None = None
    """The editor's: it may also post, edit, and read kept text. With either token set, every
    request for data needs one. `HUSTINGS_TOKEN` in the environment takes its place."""
    view_token: SecretStr | None = None
    """It only views. `HUSTINGS_VIEW_TOKEN` in the environment takes its place."""
    embed_sites: tuple[Site, ...] = ()
    """The sites that may show a chart in a frame, such as `["https://news.example"]`."""
    title: str = "Election night"
    """The dashboard's headline."""
    notice: str | None = None
    """A label beside the headline and on every chart, such as `Simulated data`."""
    source: str = "Hustings' analysis of social media posts"
    """The source line of a downloaded or embedded chart."""
    party_colours: dict[str, Colour] = Field(default_factory=dict)
    """By party, such as `{ D = "#2166ac", R = "#b2182b" }`. The leftmost and rightmost parties'
    colours also stand for left and right."""
    max_body_mb: float = Field(default=8, gt=0)
    """The largest request body."""
