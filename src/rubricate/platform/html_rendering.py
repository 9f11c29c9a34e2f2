"""Rendering of self-contained HTML from Jinja templates, with autoescaping."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rubricate.platform.io.filesystem import write_atomically
from rubricate.platform.results.method_names import format_method_name


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rubricate.platform"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["signed"] = format_signed
    environment.filters["method_name"] = format_method_name
    return environment


def format_signed(weight: float) -> str:
    """Format with a sign and two decimals, or up to four if needed for a non-zero digit."""
    decimals = next((decimals for decimals in (2, 3, 4) if round(weight, decimals)), None)
    return f"{weight:+.{decimals}f}".replace("-", "−") if decimals else "0.00"


def render_html(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(**values)


def write_html(path: Path, template: str, **values: Any) -> None:
    """Stream a template to `path` atomically, without holding the whole page in memory."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        _get_environment().get_template(template).stream(**values).dump(file, "utf-8", "replace")
