"""Self-contained HTML pages: no script, nothing fetched, and all text escaped.

A template extends `base.html`, sets `title` and fills the block `content`.
"""

from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import jinja2

from ...schemas.files import replacing
from .svg import finite

LIBRARIES = ("NumPy", "SciPy", "Numba", "DuckDB", "PyStemmer")  # whose arithmetic shapes results


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["software"] = _software()
    environment.filters["figure"] = figure
    return environment.get_template(template).render(values)


def _software() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"Hustings {version('hustings')}, on Python {python_version()} with {libraries}"


def write_page(html: str, path: Path | str) -> None:
    """Write the page whole or not at all."""
    with replacing(Path(path)) as file:
        file.write(html.encode())


def figure(value: Any, spec: str | None = None) -> str:
    """A value for people to read. Templates have it as a filter.

    >>> figure(12345), figure(-0.126), figure(0.5, ".0%"), figure(float("nan")), figure(None)
    ('12,345', '−0.13', '50%', '–', '–')
    """
    if value is None or (isinstance(value, float) and not finite(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, spec or ("," if isinstance(value, int) else "z,.2f")).replace("-", "−")
    return format(value, spec or "")
